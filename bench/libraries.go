package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/RussellLuo/slidingwindow"
	chi "github.com/go-chi/chi/v5/middleware"
	"github.com/labstack/echo/v4"
	echoware "github.com/labstack/echo/v4/middleware"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	"github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// libraryRatio is the most that any one job against a library may take over its ideal.
const libraryRatio = 1.20

type middleware = func(http.Handler) http.Handler

// libraryScenarios are long jobs against limiters that others wrote, each with its default replies.
func libraryScenarios() []sim.Scenario {
	const second, minute = time.Second, time.Minute
	return []sim.Scenario{
		ulule(10, second, 3000), ulule(100, second, 12_000), ulule(100, 10*second, 4000), ulule(300, minute, 6000),
		gcra(10, second, 5, 3000), gcra(100, second, 20, 12_000), gcra(120, minute, 30, 2000), gcra(1200, minute, 100, 6000),
		echoLimiter(5, 5, 2500), echoLimiter(20, 20, 5000), echoLimiter(50, 200, 10_000), echoLimiter(100, 10, 15_000),
		slidingWindow(20, second, 5000), slidingWindow(100, second, 15_000), slidingWindow(100, 10*second, 5000), slidingWindow(600, minute, 15_000),
		chiThrottle(5, 200*time.Millisecond, 4000), chiThrottle(20, second, 5000), chiThrottle(50, 3*second, 5000),
	}
}

// behind builds the middleware as the run starts, so that it reads the virtual clock.
// model is its limit in the test server's terms, from which the ideal is worked out.
func behind(name string, model testserver.Limit, calls int, build func() middleware) sim.Scenario {
	return sim.Scenario{
		Job: sim.Job{Calls: calls, Workers: 64, URL: sim.OtherURL}, Lifelike: true, Told: model,
		Server: func(options testserver.Options, phase time.Duration) *testserver.Server {
			model := model
			if w, isWindow := model.(testserver.Window); isWindow && w.Kind == testserver.Weighted {
				// These windows begin on the wall clock's multiples of their length.
				time.Sleep(time.Duration(phase.Seconds() * float64(w.Length)))
				w.Phase = time.Since(time.Now().Truncate(w.Length))
				model = w
			}
			return testserver.NewBehind(build(), model, options)
		},
	}.Target(name, libraryRatio, sim.Unbounded)
}

func per(count int, length time.Duration) string {
	switch length {
	case time.Second:
		return grouped(count) + " a second"
	case time.Minute:
		return grouped(count) + " a minute"
	}
	return fmt.Sprintf("%s in %.0f s", grouped(count), length.Seconds())
}

func ulule(count int, length time.Duration, calls int) sim.Scenario {
	model := testserver.Window{Limit: count, Length: length, Kind: testserver.Anchored}
	return behind("ulule/limiter, "+per(count, length), model, calls, func() middleware {
		// With no interval for cleaning, the store starts no goroutine.
		store := memory.NewStoreWithOptions(limiter.StoreOptions{Prefix: "bench"})
		return stdlib.NewMiddleware(limiter.New(store, limiter.Rate{Period: length, Limit: int64(count)})).Handler
	})
}

func gcra(count int, length time.Duration, burst, calls int) sim.Scenario {
	// Its burst comes on top of the one request that is due.
	model := testserver.Bucket{Capacity: burst + 1, PerSecond: float64(count) / length.Seconds()}
	return behind(fmt.Sprintf("throttled, %s, burst %d", per(count, length), burst), model, calls, func() middleware {
		store, err := memstore.NewCtx(0)
		if err != nil {
			panic(err)
		}
		gcra, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(count, length), MaxBurst: burst})
		if err != nil {
			panic(err)
		}
		return (&throttled.HTTPRateLimiterCtx{RateLimiter: gcra}).RateLimit
	})
}

func echoLimiter(perSecond, burst, calls int) sim.Scenario {
	model := testserver.Bucket{Capacity: burst, PerSecond: float64(perSecond)}
	return behind(fmt.Sprintf("echo, %s, burst %d", per(perSecond, time.Second), burst), model, calls, func() middleware {
		return func(next http.Handler) http.Handler {
			store := echoware.NewRateLimiterMemoryStoreWithConfig(echoware.RateLimiterMemoryStoreConfig{Rate: rate.Limit(perSecond), Burst: burst})
			e := echo.New()
			e.Any("/*", echo.WrapHandler(next), echoware.RateLimiter(store))
			return e
		}
	})
}

// slidingWindow has no handler of its own, so it gets the plainest: a bare 429.
func slidingWindow(count int, length time.Duration, calls int) sim.Scenario {
	model := testserver.Window{Limit: count, Length: length, Kind: testserver.Weighted}
	return behind("slidingwindow, "+per(count, length), model, calls, func() middleware {
		window, _ := slidingwindow.NewLimiter(length, int64(count), func() (slidingwindow.Window, slidingwindow.StopFunc) {
			return slidingwindow.NewLocalWindow()
		})
		return func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if !window.Allow() {
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				next.ServeHTTP(w, req)
			})
		}
	})
}

// chiThrottle is measured against a client that is told the cap, since none can see that a place is free until the answer arrives.
func chiThrottle(open int, work time.Duration, calls int) sim.Scenario {
	s := behind(fmt.Sprintf("chi Throttle, %d open, %v of work", open, work), testserver.OpenCap(open), calls, func() middleware { return chi.Throttle(open) })
	s.Conditions.Work, s.Job.Workers = testserver.Span{Min: work / 2, Max: 3 * work / 2}, 4*open+32
	told := s
	told.Profile, s.Baseline = client.WithMaxInFlight(open), &told
	return s
}
