package sim

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/chance"
)

// Loop is the patient retry loop that people write by hand. It does no pacing.
// It sends a request again, without end, after a 429 or a 5xx. It waits for
// Retry-After, or for a backoff that doubles from 0.5 to 30 s if that is longer.
type Loop struct{ Base http.RoundTripper }

const firstBackoff, longestBackoff = 500 * ms, 30 * second

// RoundTrip needs GetBody on a request that has a body.
func (l Loop) RoundTrip(req *http.Request) (*http.Response, error) {
	attempt := *req
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		resp, err := l.Base.RoundTrip(&attempt)
		if err != nil || resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError {
			return resp, err
		}
		_ = resp.Body.Close()
		asked, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		if !sleep(req.Context(), max(time.Duration(asked)*second, backoff/2+chance.UpTo(backoff/2))) {
			return nil, req.Context().Err()
		}
		if req.GetBody != nil {
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// sleep says whether it lasted to its end.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// startOthers runs the scenario's neighbour and its rival until stop is called.
func (s Scenario) startOthers(base http.RoundTripper) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	reads := Job{URL: s.Job.URL, Name: "other", Reads: 10}
	if s.Neighbour > 0 {
		running.Go(func() {
			hc := &http.Client{Transport: base}
			for n := 0; sleep(ctx, time.Duration(float64(second)/s.Neighbour)); n++ {
				running.Go(func() { Succeeds(hc, reads.Request(n)) })
			}
		})
	}
	for worker := range s.Rival {
		running.Go(func() {
			hc := &http.Client{Transport: Loop{base}}
			time.Sleep(reads.lag(worker))
			for n := worker; ctx.Err() == nil; n += s.Rival {
				Succeeds(hc, reads.request(ctx, n))
			}
		})
	}
	return func() { cancel(); running.Wait() }
}
