package client_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/throttle"
)

var typical = testserver.Options{Latency: 60 * time.Millisecond}

func connect(t *testing.T, server http.Handler, opts ...client.Option) *http.Client {
	hc, err := client.Wrap(&http.Client{Transport: testserver.Direct{Handler: server}}, opts...)
	require.NoError(t, err)
	return hc
}

func balance(remaining int) step {
	return answer(200, "ok", "Noryo-RateLimit-Limit: 60", "Noryo-RateLimit-Remaining: "+strconv.Itoa(remaining))
}

// meanRate is the requests a second that the server admitted between two seconds.
func meanRate(server *testserver.Server, from, to int) float64 {
	admitted := 0
	for _, second := range server.History()[from:to] {
		admitted += second.Requests - second.Refused
	}
	return float64(admitted) / float64(to-from)
}

func TestBalance(t *testing.T) {
	virtually(t, "a stale reading adds no tokens", func(t *testing.T) {
		var monitor client.Monitor
		hc, _ := scripted(t, with(client.Noryo(), client.WithMonitor(&monitor)), after(20*time.Millisecond, balance(29)), balance(28))
		together(2, func(int) { send(hc, post) })
		assert.InDelta(t, 28, monitor.Snapshot().Scopes[0].Balance, 0.2)
	})

	for _, row := range []struct {
		status int
		code   string
		cost   float64
	}{
		{200, "", 1}, {400, "invalid_request", 1}, {400, "identifier_required", 1}, {403, "insufficient_scope", 1},
		{404, "", 1}, {409, "", 1}, {402, "", 1}, {410, "", 1},
		{401, "", 0}, {403, "account_inactive", 0}, {400, "invalid_json", 0}, {400, "invalid_idempotency_key", 0}, {413, "", 0}, {415, "", 0},
	} {
		virtually(t, fmt.Sprint("the cost of ", row.status, " ", row.code), func(t *testing.T) {
			var monitor client.Monitor
			body := `{"code":"` + row.code + `"}`
			hc, _ := scripted(t, with(client.Noryo(), client.WithMonitor(&monitor)), answer(row.status, body))
			assert.Equal(t, reply{status: row.status, body: body}, send(hc, get))
			assert.InDelta(t, 60-row.cost, monitor.Snapshot().Scopes[0].Balance, 0.01)
		})
	}

	virtually(t, "a neighbour's burst does not stall the client", func(t *testing.T) {
		server := testserver.NewNoryo(testserver.NoryoSandbox, typical)
		time.AfterFunc(10*time.Second, func() {
			sim.Job{Calls: 60, Workers: 60, Offered: 20, Reads: 10, URL: sim.NoryoURL, Name: "neighbour"}.Run(&http.Client{Transport: testserver.Direct{Handler: server}})
		})
		assert.Zero(t, sim.Job{Calls: 300, Workers: 50, URL: sim.NoryoURL}.Run(connect(t, server, client.Noryo())))
		assert.InDelta(t, 5, meanRate(server, 10, 40), 0.25)
	})
}

func TestAChangedLimitIsFollowed(t *testing.T) {
	type bucket = testserver.Bucket
	for name, row := range map[string]struct {
		serve         func(bucket, testserver.Options) *testserver.Server
		account       string
		before, after bucket
		// settled is the second from which the new rate must hold. It changes at 20.
		settled, maxRefused int
	}{
		"Noryo, raised":        {testserver.NewNoryo, sim.Account, bucket{Capacity: 60, PerSecond: 5}, bucket{Capacity: 200, PerSecond: 20}, 40, 0},
		"Noryo, faster refill": {testserver.NewNoryo, sim.Account, bucket{Capacity: 60, PerSecond: 5}, bucket{Capacity: 60, PerSecond: 15}, 30, 0},
		"Noryo, lowered":       {testserver.NewNoryo, sim.Account, bucket{Capacity: 300, PerSecond: 30}, bucket{Capacity: 30, PerSecond: 3}, 30, 5},
		"no headers, raised":   {testserver.NewSilent, "", bucket{Capacity: 20, PerSecond: 20}, bucket{Capacity: 20, PerSecond: 40}, 170, 80},
		"no headers, lowered":  {testserver.NewSilent, "", bucket{Capacity: 20, PerSecond: 50}, bucket{Capacity: 10, PerSecond: 10}, 40, 80},
	} {
		virtually(t, name, func(t *testing.T) {
			server := row.serve(row.before, typical)
			time.AfterFunc(20*time.Second, func() { server.SetBucket(row.account, row.after) })
			calls := row.before.Capacity + int(20*row.before.PerSecond+float64(row.settled+20)*row.after.PerSecond)
			assert.Zero(t, sim.Job{Calls: calls, Workers: 32, URL: sim.OtherURL}.Run(connect(t, server)))
			assert.InEpsilon(t, row.after.PerSecond, meanRate(server, row.settled, row.settled+30), 0.05)
			assert.LessOrEqual(t, server.Stats().Refused, row.maxRefused)
		})
	}
}

// counters is a server with fixed windows, which announce puts into headers.
func counters(refused *int, limits map[time.Duration]int, announce func(header http.Header, length time.Duration, left, reset int)) http.Handler {
	var mu sync.Mutex
	started, used := time.Now(), map[[2]time.Duration]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(30 * time.Millisecond)
		defer time.Sleep(30 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		elapsed, admitted := time.Since(started), true
		for length, limit := range limits {
			admitted = admitted && used[[2]time.Duration{length, elapsed / length}] < limit
		}
		for length, limit := range limits {
			window := [2]time.Duration{length, elapsed / length}
			if admitted {
				used[window]++
			}
			announce(w.Header(), length, limit-used[window], int((length-elapsed%length+time.Second-1)/time.Second))
		}
		if !admitted {
			*refused++
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

func TestQuotas(t *testing.T) {
	virtually(t, "a second and a day both hold", func(t *testing.T) {
		refused, started := 0, time.Now()
		limits := map[time.Duration]int{time.Second: 10, 24 * time.Hour: 100}
		server := counters(&refused, limits, func(header http.Header, length time.Duration, left, reset int) {
			header.Add("RateLimit-Policy", fmt.Sprintf(`"%v";q=%d;w=%.0f`, length, limits[length], length.Seconds()))
			header.Add("RateLimit", fmt.Sprintf(`"%v";r=%d;t=%d`, length, left, reset))
		})
		assert.Zero(t, sim.Job{Calls: 150, Workers: 8, URL: sim.OtherURL}.Run(connect(t, server)))
		assert.Zero(t, refused)
		assert.InDelta(t, 86400+5, time.Since(started).Seconds(), 2)
	})

	for phase := time.Duration(0); phase < 10*time.Second; phase += 1700 * time.Millisecond {
		virtually(t, fmt.Sprint("a sliding window of unstated length, joined at ", phase), func(t *testing.T) {
			window := testserver.Window{Limit: 200, Length: 10 * time.Second, Kind: testserver.Weighted, Phase: phase}
			server := testserver.NewHTTPRate(window, testserver.Options{Latency: time.Millisecond})
			ideal, started := server.Ideal(testserver.Demand{Calls: 1200}), time.Now()
			assert.Zero(t, sim.Job{Calls: 1200, Workers: 32, URL: sim.OtherURL}.Run(connect(t, server)))
			assert.Less(t, time.Since(started).Seconds()/ideal.Seconds(), 1.10)
			assert.Less(t, server.Stats().Refused, 12)
		})
	}

	virtually(t, "a dialect of the user's", func(t *testing.T) {
		refused, started := 0, time.Now()
		server := counters(&refused, map[time.Duration]int{10 * time.Second: 20}, func(header http.Header, _ time.Duration, left, reset int) {
			header.Set("Allowance", fmt.Sprint(left, reset))
		})
		allowance := client.WithDialect(func(header http.Header) []throttle.Quota {
			var left, reset int
			if _, err := fmt.Sscan(header.Get("Allowance"), &left, &reset); err != nil {
				return nil
			}
			return []throttle.Quota{{Remaining: left, Reset: time.Duration(reset) * time.Second}}
		})
		assert.Zero(t, sim.Job{Calls: 100, Workers: 8, URL: sim.OtherURL}.Run(connect(t, server, allowance)))
		assert.Zero(t, refused)
		assert.InDelta(t, 41, time.Since(started).Seconds(), 2)
	})

	virtually(t, "an exhausted resource does not stall the others", func(t *testing.T) {
		server := testserver.NewGitHub(testserver.Window{Limit: 30, Length: time.Minute, Kind: testserver.Anchored}, 0, typical)
		hc := connect(t, server)
		var searches sync.WaitGroup
		searches.Go(func() { assert.Zero(t, sim.Job{Calls: 70, Workers: 8, URL: "http://api.test/search/code"}.Run(hc)) })
		time.Sleep(10 * time.Second)
		started := time.Now()
		assert.Zero(t, sim.Job{Calls: 25, Workers: 8, URL: "http://api.test/repos/a/b"}.Run(hc))
		assert.Less(t, time.Since(started), time.Second)
		searches.Wait()
		assert.Zero(t, server.Stats().Refused)
	})

	virtually(t, "one route's window does not slow the routes that never state it", func(t *testing.T) {
		login := answer(200, "ok", "X-RateLimit-Limit: 5", "X-RateLimit-Remaining: 4", "X-RateLimit-Reset: 900")
		hc, server := scripted(t, nil, login, after(50*time.Millisecond, ok))
		do(hc, request(t.Context(), post, "http://api.test/login"))
		together(500, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
		assert.InDelta(t, 4.4, time.Since(server.started).Seconds(), 0.3, "the ramp's time for 500")
	})

	virtually(t, "with no profile, Noryo's keys are told apart", func(t *testing.T) {
		server := testserver.NewNoryo(testserver.NoryoSandbox, typical)
		hc, started := connect(t, server), time.Now()
		together(200, func(n int) {
			req := sim.Job{URL: sim.NoryoURL}.Request(n)
			req.Header.Set("Authorization", fmt.Sprint("Bearer key", n%2))
			assert.True(t, sim.Succeeds(hc, req))
		})
		assert.Less(t, time.Since(started), 10*time.Second, "one bucket would take 28 s")
		assert.Zero(t, server.Stats().Refused)
	})
}
