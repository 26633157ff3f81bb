// Package redisstore lets processes share their limits through Redis.
//
// Redis only keeps each scope's state and tells the time. The arithmetic runs
// in the processes, which swap the state when nobody else has changed it.
//
// A scope is one hash, under the prefix and the scope's name. Its field "state"
// holds the state, and "revision" a random text that changes with each write.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/evenpace-go/evenpace/throttle"
)

// swap writes the state if the revision is still the one given, and returns
// nothing. Otherwise it returns the time, the revision and the state. A script
// always runs on the key's primary, which a plain read need not.
var swap = redis.NewScript(`
local stored = redis.call('HMGET', KEYS[1], 'revision', 'state')
local revision = stored[1] or ''
if revision == ARGV[2] then
	return {}
end
if revision == ARGV[1] then
	redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'state', ARGV[3])
	redis.call('PEXPIRE', KEYS[1], ARGV[4])
	return {}
end
local now = redis.call('TIME')
return {now[1], now[2], revision, stored[2] or ''}
`)

// noRevision matches nothing, which makes swap a read.
const noRevision = "-"

// Store is a throttle.Store on Redis 5 or later.
type Store struct {
	client redis.Scripter
	prefix string
}

var _ throttle.Store = (*Store)(nil)

// New returns a Store on a single, Sentinel or Cluster client, which it never
// closes. Its keys begin with "evenpace:".
func New(client redis.Scripter) *Store { return &Store{client: client, prefix: "evenpace:"} }

// WithPrefix returns a copy of s whose keys begin with prefix. Processes share
// a limit only under the same prefix.
func (s *Store) WithPrefix(prefix string) *Store { return &Store{client: s.client, prefix: prefix} }

// Update implements throttle.Store, in two round trips if nobody interferes.
func (s *Store) Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error {
	if s.client == nil {
		return errors.New("redisstore: the Redis client is nil")
	}
	// A random revision cannot recur after Redis comes back empty. It also
	// lets swap recognise a write that go-redis sent twice.
	keys, next := []string{s.prefix + key}, rand.Text()
	expected, state := noRevision, []byte(nil)
	for conflicts := 0; ; conflicts++ {
		started := time.Now()
		reply, err := swap.Run(ctx, s.client, keys, expected, next, state, max(1, ttl.Milliseconds())).StringSlice()
		switch {
		case err != nil:
			return s.explain(err)
		case len(reply) == 0:
			return nil
		case conflicts%2 == 0 && conflicts > 0:
			// Step aside, or the same members would keep colliding.
			time.Sleep(mathrand.N(time.Duration(conflicts)*time.Since(started) + time.Millisecond))
			expected, state = noRevision, nil
			continue
		}
		seconds, _ := strconv.ParseInt(reply[0], 10, 64)
		microseconds, _ := strconv.ParseInt(reply[1], 10, 64)
		expected = reply[2]
		if state, err = change(time.Unix(seconds, microseconds*1000), []byte(reply[3])); err != nil {
			return err
		}
	}
}

// denied matches the ways in which Redis words a refusal by its ACL. Inside a
// script, most versions do not name the command, which is usually TIME.
var denied = regexp.MustCompile(`^NOPERM|user executing the script can't|ACL failure in script`)

func (s *Store) explain(err error) error {
	if denied.MatchString(err.Error()) {
		return fmt.Errorf("redisstore: the Redis user lacks a permission; it needs ~%s* +eval +evalsha +hmget +hset +pexpire +time: %w", s.prefix, err)
	}
	return fmt.Errorf("redisstore: %w", err)
}
