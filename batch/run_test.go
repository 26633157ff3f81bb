package batch_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestConcurrencyFollowsRateAndLatency(t *testing.T) {
	latencies := []time.Duration{500 * time.Millisecond, 100 * time.Millisecond, 10 * time.Millisecond}
	if testing.Short() {
		latencies = latencies[:1]
	}
	for _, latency := range latencies {
		synctest.Test(t, func(t *testing.T) {
			const items = 3000
			server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Latency: latency})
			r := newRig(t, server, client.Kard())
			r.config.Journal = ""
			job, err := r.open()
			require.NoError(t, err)
			defer job.Close()

			read, ended, mostHeld := 0, 0, 0
			counted := func(yield func(batch.Item, error) bool) {
				for _, item := range numbered(items) {
					if read++; !yield(item, nil) {
						return
					}
				}
			}
			ideal, started := server.Ideal(testserver.Demand{Calls: items}), time.Now()
			for result, err := range job.Run(t.Context(), counted) {
				require.NoError(t, err)
				require.Equal(t, batch.Done, result.Outcome)
				ended, mostHeld = ended+1, max(mostHeld, read-ended)
			}
			// The ideal client spends a burst that a new one cannot know of.
			assert.Less(t, time.Since(started).Seconds(), 1.2*ideal.Seconds()+4*latency.Seconds())
			const readAhead = 32
			assert.Less(t, float64(mostHeld-readAhead), 20+2*300*latency.Seconds(), "twice what 300 a second needs")
			assert.Zero(t, server.Stats().Refused)
		})
	}
}

func TestConcurrencyIsCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }), client.WithRate(1e6, 1000))
		r.config.Journal, r.config.MaxConcurrency = "", 4
		started := time.Now()
		assert.Equal(t, 40, r.run(numbered(40)...).counts[batch.Done])
		assert.InDelta(t, 10, time.Since(started).Seconds(), 0.1)
	})
}

func TestLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := noryoRig(t)
		r.config.MaxItems = 3
		for _, done := range []int{3, 6, 7} {
			got := r.run(numbered(7)...)
			assert.NoError(t, got.err)
			assert.Equal(t, done, got.counts[batch.Done])
			assert.Len(t, got.byID, 7)
		}
	})
}

func TestCancellingLetsRequestsInFlightFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Latency: time.Second})
		r := newRig(t, server, client.WithRate(5, 1))
		ctx, cancel := context.WithTimeout(t.Context(), 2100*time.Millisecond)
		defer cancel()
		got := r.runUntil(ctx, numbered(100)...)
		assert.ErrorIs(t, got.err, context.DeadlineExceeded)
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 11, batch.NotSent: 89}, got.counts)
		assert.Len(t, server.Ledger(), 11)
	})
}

func TestLeavingTheLoopLosesNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Latency: time.Second})
		r := newRig(t, server, client.Kard())
		job, err := r.open()
		require.NoError(t, err)
		for range job.Run(t.Context(), stream(numbered(100))) {
			break
		}
		require.NoError(t, job.Close())
		applied := len(server.Ledger())
		assert.Equal(t, map[batch.Outcome]int{batch.Done: applied, batch.NotSent: 100 - applied}, r.review(numbered(100)...).counts)
	})
}

func TestAnErrorFromTheItemsEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		job, err := r.open()
		require.NoError(t, err)
		defer job.Close()
		broken := errors.New("broken")
		var errs []error
		for _, err := range job.Run(t.Context(), func(yield func(batch.Item, error) bool) {
			body := []byte("[1]")
			if yield(batch.Item{Body: body}, nil) {
				body[1] = '2'
				_ = yield(batch.Item{}, broken) && yield(batch.Item{Body: body}, nil)
			}
		}) {
			errs = append(errs, err)
		}
		assert.Equal(t, []error{nil, broken}, errs)
		assert.Equal(t, map[string]int{"[1]": 1}, timesApplied(server))
	})
}

// crashCopy is the job as a rerun would find it if the process died now.
func crashCopy(r *rig) *rig {
	copied := *r
	copied.config.Journal = filepath.Join(r.t.TempDir(), "journal")
	content, err := os.ReadFile(r.config.Journal)
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(copied.config.Journal, content, 0o600))
	return &copied
}

func TestOnlyRequestsInFlightAreUnknownInACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				time.Sleep(time.Minute)
				return
			}
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		}), client.WithRate(1, 1))
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan report)
		go func() { ended <- r.runUntil(ctx, numbered(10)...) }()
		time.Sleep(1500 * time.Millisecond)
		synctest.Wait()

		// One is in flight, one waits out its refusal, and eight are queued.
		assert.EqualValues(t, 2, requests.Load())
		assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 1, batch.NotSent: 9}, crashCopy(r).review(numbered(10)...).counts)
		cancelled := time.Now()
		cancel()
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 1, batch.NotSent: 9}, (<-ended).counts)
		assert.Less(t, time.Since(cancelled), time.Minute)
	})
}

func TestBadCredentialsStopTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		r.config.Header.Set("Authorization", "Bearer revoked")
		got := r.run(numbered(100)...)
		assert.ErrorIs(t, got.err, batch.ErrStopped)
		assert.ErrorContains(t, got.err, "401 Unauthorized")
		assert.Equal(t, map[batch.Outcome]int{batch.NotSent: 100}, got.counts)
		assert.Less(t, server.Stats().Requests, 30)

		r.config.Header.Set("Authorization", "Bearer valid")
		assert.Equal(t, 100, r.run(numbered(100)...).counts[batch.Done])
	})
}

func TestADeadServerStopsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hc, err := client.Wrap(&http.Client{Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("connection refused") },
		}})
		require.NoError(t, err)
		job, err := batch.Open(hc, batch.Config{URL: target + "?token=the-credential"})
		require.NoError(t, err)
		defer job.Close()
		tried, notSent := 0, 0
		for result, err := range job.Run(t.Context(), stream(numbered(1000))) {
			if err != nil {
				assert.EqualError(t, err, "stopped early after 10 failures in a row; the last: connection refused")
			} else if assert.Equal(t, batch.NotSent, result.Outcome) {
				notSent, tried = notSent+1, tried+min(result.Attempts, 1)
			}
		}
		assert.Equal(t, 1000, notSent)
		assert.Less(t, tried, 30)
	})
}

func TestAHangingServerStrandsFewItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Faults: testserver.Faults{Hang: 1}})
		got := newRig(t, server, client.Kard(), client.WithAttemptTimeout(time.Minute)).run(numbered(1000)...)
		assert.ErrorIs(t, got.err, batch.ErrStopped)
		assert.Less(t, got.counts[batch.Unknown], 30)
		assert.Equal(t, 1000, got.counts[batch.Unknown]+got.counts[batch.NotSent])
	})
}

func TestItemsThatAlwaysFailDoNotBlockTheRestForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength == int64(len(`{"n":0}`)) {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}), client.Noryo(), client.WithMaxAttempts(1))
		r.config.MaxConcurrency = 1
		assert.ErrorIs(t, r.run(numbered(20)...).err, batch.ErrStopped)
		assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 10, batch.Done: 10}, r.run(numbered(20)...).counts)
	})
}

func TestFaultsAndInterruptionsNeverRepeatOrLoseAWrite(t *testing.T) {
	seeds := uint64(8)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random, keyed := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
				options := testserver.Options{Seed: seed, Latency: 200 * time.Millisecond,
					Faults: testserver.Faults{LoseReply: 0.08, FailAfter: 0.04, Fail: 0.04, Hang: 0.02}}
				server, profile := testserver.NewKard(testserver.KardLimits{Floor: 20, Burst: 20}, options), client.Kard()
				if keyed {
					server, profile = testserver.NewNoryo(testserver.Bucket{Capacity: 20, PerSecond: 20}, options), client.Noryo()
				}
				r := newRig(t, server, profile, client.WithAttemptTimeout(2*time.Second))
				items := numbered(80)
				var got report
				for pending := true; pending; {
					random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(2000))*time.Millisecond)
					got, pending = r.runUntil(ctx, items...), false
					cancel()
					for _, result := range got.byID {
						pending = pending || result.Pending
					}
				}
				applied := timesApplied(server)
				for _, item := range items {
					if outcome := got.byID[item.ID].Outcome; keyed || outcome != batch.Unknown {
						assert.Equal(t, batch.Done, outcome)
						assert.Equal(t, 1, applied[string(item.Body)])
					}
					assert.LessOrEqual(t, applied[string(item.Body)], 1)
				}
			})
		})
	}
}
