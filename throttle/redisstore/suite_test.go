package redisstore_test

import (
	"crypto/rand"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

func TestOnMiniredis(t *testing.T) {
	runSuite(t, redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()}))
}

// runSuite closes rdb when the test ends.
func runSuite(t *testing.T, rdb redis.UniversalClient) {
	inRealTime := storetest.InRealTime(t)
	t.Cleanup(func() { _ = rdb.Close() })
	t.Run("contract", func(t *testing.T) { testContract(t, rdb) })
	storetest.Run(t, func(*testing.T) throttle.Store {
		return inRealTime(redisstore.New(rdb).WithPrefix("test:" + rand.Text() + ":"))
	})
}
