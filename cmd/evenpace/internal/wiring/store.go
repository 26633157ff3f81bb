package wiring

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/filestore"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

// share returns nil if there is no store.
func (a *API) share(f *Flags, use Use) (_ client.Option, err error) {
	switch {
	case f.given("share"):
		store, err := filestore.New(f.share)
		if err != nil {
			return nil, fmt.Errorf("--share: %w", err)
		}
		return client.Combine(client.WithStore(store), reportStore("The shared folder", use.Notices)), nil
	case f.given("redis"):
		if a.redis, err = dialRedis(f.redis); err != nil {
			return nil, fmt.Errorf("--redis: %w", err)
		}
		// Its own logger would write over the progress bar.
		silenceRedis.Do(logging.Disable)
		return client.Combine(client.WithStore(redisstore.New(a.redis)), reportStore("Redis", use.Notices)), nil
	case use.Store != nil:
		return client.Combine(client.WithStore(use.Store), reportStore("The database", use.Notices)), nil
	}
	return nil, nil
}

func dialRedis(address string) (*redis.Client, error) {
	address, err := environ.Expand(address)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		// Its message would quote the password.
		return nil, errors.New("not a valid URL of the form redis://user:password@host:port/db")
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClient(options), nil
}

func reportStore(name string, notices io.Writer) client.Option {
	return client.WithHooks(client.Hooks{OnStoreChange: func(change throttle.StoreChange) {
		if now := time.Now().Format(time.TimeOnly); change.Err != nil {
			fmt.Fprintf(notices, "\n%s %s is unavailable, so this process goes on at a share of the limit: %v\n", now, name, change.Err)
		} else {
			fmt.Fprintf(notices, "\n%s %s is back, and the limit is shared again.\n", now, name)
		}
	}})
}

var silenceRedis sync.Once
