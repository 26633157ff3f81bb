package testserver_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	ts "github.com/evenpace-go/evenpace/internal/testserver"
)

const second = time.Second

// statusesAt makes one request at each moment, given in seconds.
func statusesAt(server http.Handler, moments ...float64) (statuses []int) {
	started := time.Now()
	for _, at := range moments {
		time.Sleep(time.Until(started.Add(time.Duration(at * float64(second)))))
		statuses = append(statuses, call(server, "GET", "/items", "").Code)
	}
	return statuses
}

func TestWhatEachRuleAdmits(t *testing.T) {
	two := func(kind ts.WindowKind) ts.Window { return ts.Window{Limit: 2, Length: 10 * second, Kind: kind} }
	one := ts.Bucket{Capacity: 1, PerSecond: 1}
	for name, c := range map[string]struct {
		rules   ts.Rules
		options ts.Options
		at      []float64
		want    []int
	}{
		"aligned":  {rules: ts.Rules{Limit: two(ts.Aligned)}, at: []float64{8, 9, 9, 10, 10}, want: []int{200, 200, 429, 200, 200}},
		"anchored": {rules: ts.Rules{Limit: two(ts.Anchored)}, at: []float64{8, 9, 10, 18, 18}, want: []int{200, 200, 429, 200, 200}},
		"sliding":  {rules: ts.Rules{Limit: two(ts.Sliding)}, at: []float64{8, 9, 10, 18, 18}, want: []int{200, 200, 429, 200, 429}},
		"weighted": {rules: ts.Rules{Limit: two(ts.Weighted)}, at: []float64{8, 9, 10, 15, 15}, want: []int{200, 200, 429, 200, 429}},
		"counted refusals": {
			rules: ts.Rules{Limit: two(ts.Sliding), CountsRefusals: true}, at: []float64{0, 0, 5, 5, 11, 16}, want: []int{200, 200, 429, 429, 429, 200},
		},
		"nested limits": {
			rules: ts.Rules{Limit: one, Unstated: []ts.Limit{two(ts.Aligned)}}, at: []float64{0, 0, 1, 2, 10}, want: []int{200, 429, 200, 429, 200},
		},
		"nodes that count apart": {rules: ts.Rules{Limit: one, Nodes: 2}, at: []float64{0, 0, 0, 0, 1}, want: []int{200, 200, 429, 429, 200}},
		"a dear route": {
			rules: ts.Rules{Limit: ts.Bucket{Capacity: 5, PerSecond: 1}, Costs: map[string]int{"/items": 3}}, at: []float64{0, 0, 1}, want: []int{200, 429, 200},
		},
		"a ban": {rules: ts.Rules{Limit: one, Ban: ts.Ban{For: 30 * second}}, at: []float64{0, 0, 29, 30}, want: []int{200, 429, 429, 200}},
		"a ban that extends": {
			rules: ts.Rules{Limit: one, Ban: ts.Ban{For: 30 * second, Extends: true}}, at: []float64{0, 0, 29, 58, 88}, want: []int{200, 429, 429, 429, 200},
		},
		"a change": {
			rules: ts.Rules{Limit: one}, options: ts.Options{Changes: []ts.Change{{At: 5 * second, Factor: 0.25}}},
			at: []float64{0, 1, 6, 8, 10}, want: []int{200, 200, 200, 429, 200},
		},
		"an outage and a stray": {
			rules: ts.Rules{Limit: ts.NoLimit},
			options: ts.Options{Nuisances: ts.Nuisances{
				Outages: []ts.Period{{From: second, Until: 3 * second}}, Strays: []ts.Period{{From: 5 * second, Until: time.Minute}},
			}},
			at: []float64{0, 2, 3, 6, 6}, want: []int{200, 503, 200, 429, 200},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.rules.Style = ts.Silent
				assert.Equal(t, c.want, statusesAt(ts.New(c.rules, c.options), c.at...))
			})
		})
	}
}

func TestARequestIsOpenUntilItsWorkIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.New(ts.Rules{Limit: ts.OpenCap(1), Style: ts.Silent}, ts.Options{Work: ts.Span{Min: 2 * second, Max: 2 * second}})
		go call(server, "GET", "/first", "")
		assert.Equal(t, []int{429, 200}, statusesAt(server, 1.9, 2))
	})
}

func TestNuisancesAreCountedApartFromRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nuisances := ts.Nuisances{Noise: ts.Noise{Share: 0.1}, DoomedWait: time.Minute}
		server := ts.New(ts.Rules{Limit: ts.NoLimit, Style: ts.IETF}, ts.Options{Nuisances: nuisances})
		for range 2 {
			doomed := call(server, "POST", "/items", ts.Doomed)
			assert.Equal(t, "60", doomed.Header().Get("Retry-After"))
			assert.Empty(t, doomed.Header().Get("RateLimit"))
		}
		statusesAt(server, make([]float64, 1000)...)
		stats := server.Stats()
		assert.InDelta(t, 100, stats.Spurious, 30)
		assert.Equal(t, ts.Stats{Requests: 1002, Spurious: stats.Spurious, Early: 1}, stats)
	})
}

func TestOnlyOneBalanceIsFalse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := ts.Rules{Limit: ts.Window{Limit: 10, Length: time.Minute}, Style: ts.IETF}
		server := ts.New(rules, ts.Options{Nuisances: ts.Nuisances{FalseEmpty: second}})
		for _, want := range []string{"r=9;t=60", "r=0;t=3600", "r=7;t=58"} {
			assert.Equal(t, `"default";`+want, call(server, "GET", "/items", "").Header().Get("RateLimit"))
			time.Sleep(second)
		}
	})
}

func TestIdeal(t *testing.T) {
	ten, work := ts.Bucket{Capacity: 10, PerSecond: 10}, ts.Options{Work: ts.Span{Min: 2 * second, Max: 2 * second}}
	window := func(kind ts.WindowKind) ts.Window { return ts.Window{Limit: 100, Length: 10 * second, Kind: kind} }
	for name, c := range map[string]struct {
		limit   ts.Limit
		options ts.Options
		job     ts.Demand
		seconds float64
	}{
		"the burst goes at once":          {limit: ten, seconds: 99},
		"the last window goes at once":    {limit: window(ts.Aligned), seconds: 90},
		"so it does in a sliding log":     {limit: window(ts.Sliding), seconds: 90},
		"a weighted window fades":         {limit: window(ts.Weighted), seconds: 100},
		"a cap waits for work":            {limit: ts.OpenCap(20), options: work, seconds: 100},
		"too few workers":                 {limit: ten, options: work, job: ts.Demand{Workers: 10}, seconds: 200},
		"each worker waits its trip":      {limit: ts.NoLimit, options: ts.Options{Latency: second}, job: ts.Demand{Workers: 100}, seconds: 10},
		"calls that come slowly":          {limit: ten, job: ts.Demand{Offered: 5}, seconds: 199.8},
		"another service":                 {limit: ten, job: ts.Demand{Others: 5}, seconds: 198},
		"a pause refills only a bucket":   {limit: ten, job: ts.Demand{Pauses: []ts.Period{{From: 10 * second, Until: 40 * second}}}, seconds: 128},
		"a queue saves no time":           {limit: ts.Leaky{Bucket: ten, Queue: 50}, seconds: 99},
		"a backend's slots are kept busy": {limit: ts.Backend{Slots: 20, Timeout: 3 * second}, options: work, seconds: 100},
		"the limit halves":                {limit: ten, options: ts.Options{Changes: []ts.Change{{At: 49 * second, Factor: 0.5}}}, seconds: 149},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := ts.New(ts.Rules{Limit: c.limit, Style: ts.Silent}, c.options)
				c.job.Calls = 1000
				ideal := server.Ideal(c.job)
				assert.InDelta(t, c.seconds, ideal.Seconds(), 0.25)
				assert.Equal(t, ideal, server.Ideal(c.job), "it changes nothing")
			})
		})
	}
}

func TestMiddlewareInFrontIsCounted(t *testing.T) {
	refuseSecond := func(next http.Handler) http.Handler {
		seen := 0
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if seen++; seen != 2 {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		})
	}
	server := ts.NewBehind(refuseSecond, ts.OpenCap(1), ts.Options{})
	for _, body := range []string{"a", "b", "b"} {
		call(server, "POST", "/items", body)
	}
	assert.Equal(t, ts.Stats{Requests: 3, Refused: 1, Applied: 2, Early: 1}, server.Stats())
}

// answersTo makes requests a microsecond apart, and returns each one's status and seconds.
func answersTo(server http.Handler, requests int) []string {
	answers := make([]string, requests)
	var running sync.WaitGroup
	for n := range requests {
		time.Sleep(time.Microsecond)
		running.Go(func() {
			left := time.Now()
			status := call(server, "GET", "/items", "").Code
			answers[n] = fmt.Sprintf("%d in %.0f", status, time.Since(left).Seconds())
		})
	}
	running.Wait()
	return answers
}

func TestAServerThatQueues(t *testing.T) {
	work := ts.Options{Work: ts.Span{Min: 2 * second, Max: 2 * second}}
	synctest.Test(t, func(t *testing.T) {
		leaky := ts.New(ts.Rules{Limit: ts.Leaky{Bucket: ts.Bucket{Capacity: 1, PerSecond: 1}, Queue: 2}, Style: ts.Silent}, ts.Options{})
		assert.Equal(t, []string{"200 in 0", "200 in 1", "200 in 2", "429 in 0"}, answersTo(leaky, 4))

		full := ts.New(ts.Rules{Limit: ts.Backend{Slots: 2, Queue: 1}, Style: ts.Gateway}, work)
		assert.Equal(t, []string{"200 in 2", "200 in 2", "200 in 4", "502 in 0"}, answersTo(full, 4))

		slow := ts.New(ts.Rules{Limit: ts.Backend{Slots: 1, Timeout: 5 * second}, Style: ts.Gateway}, work)
		assert.Equal(t, []string{"200 in 2", "200 in 4", "504 in 5", "504 in 5"}, answersTo(slow, 4))
		assert.Equal(t, []string{"200 in 5"}, answersTo(slow, 1), "behind work that nobody waits for")
		assert.Equal(t, 2, slow.Stats().Refused)
	})
}

func TestWhatMisleadingHeadersSay(t *testing.T) {
	for want, rules := range map[string]ts.Rules{
		"0 left, reset 4 s after Date, wait 4":  {},
		"1 left, reset 4 s after Date, wait 4":  {Stale: 6 * second},
		"0 left, reset 11 s after Date, wait 4": {Skew: time.Hour, ResetSkew: 7 * second},
		"0 left, reset 4 s after Date, wait 2":  {Advice: ts.Advice{Times: 0.5}},
		"0 left, reset 4 s after Date, wait 60": {Advice: ts.Advice{Fixed: time.Minute}},
		"1 left, reset 4 s after Date, wait 54": {Unstated: []ts.Limit{ts.Window{Limit: 1, Length: time.Minute}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			rules.Limit, rules.Style = ts.Window{Limit: 2, Length: 10 * second}, ts.Express
			server := ts.New(rules, ts.Options{})
			statusesAt(server, 0, 6)
			header := call(server, "GET", "/items", "").Header()
			date, _ := http.ParseTime(header.Get("Date"))
			reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
			assert.Equal(t, rules.Skew, time.Until(date))
			assert.Equal(t, want, fmt.Sprintf("%s left, reset %d s after Date, wait %s",
				header.Get("X-RateLimit-Remaining"), reset-date.Unix(), header.Get("Retry-After")))
		})
	}
}

func TestTheIdealLatencyOfBursts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewSilent(ts.Bucket{Capacity: 2, PerSecond: 1}, ts.Options{})
		best := server.Rehearse(ts.Demand{Calls: 40, Burst: 4, Offered: 0.4})
		assert.InDelta(t, 92, best.Took.Seconds(), 0.01)
		assert.InDelta(t, (0+0+1+2)/4.0, best.Latency.Seconds(), 0.01)
	})
}
