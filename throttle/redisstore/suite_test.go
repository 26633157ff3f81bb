package redisstore_test

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

func TestOnMiniredis(t *testing.T) { storetest.Run(t, openRedis(miniredis.RunT(t).Addr())) }

func TestOnRedis(t *testing.T) {
	address := os.Getenv("EVENPACE_TEST_REDIS")
	if address == "" {
		t.Skip("set EVENPACE_TEST_REDIS to the host:port of a Redis on loopback")
	}
	storetest.Run(t, openRedis(address))
	t.Run("contract", func(t *testing.T) { testContract(t, address) })
}

func openRedis(address string) storetest.Opener {
	return func(t *testing.T) throttle.Store {
		// Sockets keep real time, so they must be given no virtual deadline.
		rdb := redis.NewClient(&redis.Options{
			Addr: address, ReadTimeout: -2, WriteTimeout: -2, ConnMaxIdleTime: -1, PoolSize: 32,
			Dialer: func(_ context.Context, network, address string) (net.Conn, error) { return net.Dial(network, address) },
		})
		t.Cleanup(func() { _ = rdb.Close() })
		return redisstore.New(rdb).WithPrefix("test:" + rand.Text() + ":")
	}
}
