package redisstore_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

const patience, poll = time.Minute, 50 * time.Millisecond

// commands are those that the manual says a user needs.
const commands = "+eval +evalsha +hmget +hset +pexpire +time"

// server is a redis-server on loopback, and a client of it alone.
type server struct {
	*redis.Client
	address, port string
	kill          func()
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func startServer(t *testing.T, config string, flags ...string) *server {
	program := os.Getenv("EVENPACE_TEST_REDIS_SERVER")
	if program == "" {
		t.Skip("set EVENPACE_TEST_REDIS_SERVER to the path of redis-server, version 7 or later")
	}
	s, dir := &server{port: freePort(t)}, t.TempDir()
	s.address = "127.0.0.1:" + s.port
	require.NoError(t, os.WriteFile(filepath.Join(dir, "redis.conf"), []byte("bind 127.0.0.1\nport "+s.port+"\n"+config), 0o600))
	cmd := exec.Command(program, append([]string{"redis.conf"}, flags...)...)
	cmd.Dir = dir
	require.NoError(t, cmd.Start())
	s.Client, s.kill = redis.NewClient(&redis.Options{Addr: s.address}), func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(func() { s.kill(); _ = s.Close() })
	require.Eventually(t, func() bool { return s.Ping(t.Context()).Err() == nil }, patience, poll)
	return s
}

func TestRealRedis(t *testing.T) { runSuite(t, startServer(t, "").Client) }

// startSentinel returns a client that finds the primary through a sentinel.
func startSentinel(t *testing.T, primary *server) *redis.Client {
	sentinel := startServer(t, "sentinel monitor main 127.0.0.1 "+primary.port+" 1\n"+
		"sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000\n", "--sentinel")
	return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{sentinel.address}})
}

func TestRealSentinel(t *testing.T) { runSuite(t, startSentinel(t, startServer(t, ""))) }

func TestRealSentinelFailover(t *testing.T) {
	primary := startServer(t, "repl-diskless-sync-delay 0\n")
	replica := startServer(t, "replicaof 127.0.0.1 "+primary.port+"\n")
	require.Eventually(t, func() bool { return strings.Contains(primary.Info(t.Context()).Val(), "state=online") }, patience, poll)
	rdb := startSentinel(t, primary)
	defer rdb.Close()
	store := redisstore.New(rdb)
	require.NoError(t, store.Update(t.Context(), "count", time.Hour, storetest.Increment))
	require.Eventually(t, func() bool { return replica.Exists(t.Context(), "evenpace:count").Val() == 1 }, patience, poll)
	// A sentinel learns of replicas from the primary, and then greets them.
	require.Eventually(t, func() bool { return strings.Contains(replica.ClientList(t.Context()).Val(), "name=sentinel-") }, patience, poll)

	primary.kill()
	require.Eventually(t, func() bool { return store.Update(t.Context(), "count", time.Hour, storetest.Increment) == nil }, patience, poll)
	assert.Equal(t, "2", replica.HGet(t.Context(), "evenpace:count", "state").Val())
}

func TestRealCluster(t *testing.T) {
	const nodes, slots = 3, 16384
	var members []*server
	for i := range nodes {
		bus := freePort(t)
		// The last two commands are for the test's own checks.
		node := startServer(t, "cluster-enabled yes\ncluster-port "+bus+"\nuser pacer on >password ~* "+commands+" +cluster|slots +command +hget +ttl\n")
		require.NoError(t, node.ClusterAddSlotsRange(t.Context(), i*slots/nodes, (i+1)*slots/nodes-1).Err())
		for _, earlier := range members {
			require.NoError(t, earlier.Do(t.Context(), "cluster", "meet", "127.0.0.1", node.port, bus).Err())
		}
		members = append(members, node)
	}
	for _, node := range members {
		require.Eventually(t, func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") }, patience, poll)
	}
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{members[0].address}, Username: "pacer", Password: "password"})
	for key := range 30 {
		require.NoError(t, redisstore.New(rdb).Update(t.Context(), strconv.Itoa(key), time.Hour, storetest.Increment))
	}
	for _, node := range members {
		assert.Positive(t, node.DBSize(t.Context()).Val(), "the keys are spread over every node")
	}
	runSuite(t, rdb)
}

func TestRealACL(t *testing.T) {
	const needs = "~evenpace:* " + commands
	var config strings.Builder
	denied := []string{"+time", "+hset", "+evalsha"}
	for _, command := range append(denied, "nothing") {
		fmt.Fprintf(&config, "user without-%s on >password %s\n", command, strings.Replace(needs, " "+command, "", 1))
	}
	s := startServer(t, config.String())
	update := func(user string) error {
		rdb := redis.NewClient(&redis.Options{Addr: s.address, Username: user, Password: "password"})
		defer rdb.Close()
		return redisstore.New(rdb).Update(t.Context(), "count", time.Hour, storetest.Increment)
	}
	assert.NoError(t, update("without-nothing"))
	for _, command := range denied {
		assert.ErrorContains(t, update("without-"+command), "the Redis user lacks a permission; it needs "+needs)
	}
}
