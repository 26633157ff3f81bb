package redisstore_test

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

func testContract(t *testing.T, rdb redis.UniversalClient) {
	prefix := "test:" + rand.Text() + ":"
	store := redisstore.New(rdb).WithPrefix(prefix)

	storetest.Contract(t, store)
	assert.Equal(t, "80", rdb.HGet(t.Context(), prefix+"count", "state").Val())
	assert.InDelta(t, 45, rdb.TTL(t.Context(), prefix+"count").Val().Seconds(), 15)
}

func TestADenialNamesWhatTheUserNeeds(t *testing.T) {
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()
	require.NoError(t, rdb.Ping(t.Context()).Err())
	server.SetError("ERR The user executing the script can't run this command or subcommand")
	err := redisstore.New(rdb).WithPrefix("team:").Update(t.Context(), "key", time.Minute, storetest.Increment)
	assert.ErrorContains(t, err, "it needs ~team:* +eval +evalsha +hmget +hset +pexpire +time")
}

func TestTimeIsTheServers(t *testing.T) {
	server := miniredis.RunT(t)
	clock := time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC)
	server.SetTime(clock)
	for name, rdb := range map[string]redis.UniversalClient{
		"single":  redis.NewClient(&redis.Options{Addr: server.Addr()}),
		"cluster": redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr()}}),
	} {
		var told time.Time
		require.NoError(t, redisstore.New(rdb).Update(t.Context(), name, time.Minute, func(now time.Time, _ []byte) ([]byte, error) {
			told = now
			return []byte("x"), nil
		}), name)
		assert.Equal(t, clock, told.UTC(), name)
		assert.NoError(t, rdb.Close())
	}
}

func TestKeysExpireAndHoldNoCredential(t *testing.T) {
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()
	base := testserver.Direct{Handler: testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{})}
	hc, err := client.Wrap(&http.Client{Transport: base}, client.Noryo(), client.WithStore(redisstore.New(rdb)))
	require.NoError(t, err)
	req := sim.Job{URL: sim.NoryoURL + "?token=SECRET"}.Request(0)
	req.Header.Set("Authorization", "Bearer SECRET")
	require.True(t, sim.Succeeds(hc, req))

	require.Len(t, server.Keys(), 1)
	key := server.Keys()[0]
	assert.Regexp(t, "^evenpace:[0-9a-f]+$", key)
	assert.Contains(t, []time.Duration{15 * time.Minute, 8 * 24 * time.Hour}, server.TTL(key))
	assert.NotContains(t, server.Dump()+server.HGet(key, "state"), "SECRET")
}
