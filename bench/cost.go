package main

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/sim"
)

const (
	costWorkers    = 64
	costRounds     = 61
	callsPerRound  = 5000
	minThroughput  = 0.90
	heldRate       = 5000
	heldSeconds    = 10
	heldRateMargin = 0.02
)

func (b *bench) cost() error {
	b.paragraph("## The client's own cost")
	if err := b.throughput(); err != nil {
		return err
	}
	return b.heldRate()
}

func answerAtOnce(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	_, _ = io.WriteString(w, `{"id":1}`)
}

func (b *bench) throughput() error {
	b.paragraph("Throughput over loopback with a limit that never binds: %d workers, and a server in the same process that answers at once. "+
		"The bare net/http client sends the same headers, so it too makes an idempotency key for each POST. "+
		"The two clients take turns for %d rounds of %s calls. The share is the median of the rounds, with their quartiles.",
		costWorkers, costRounds, grouped(callsPerRound))
	b.tableHead("Calls", "net/http", "evenpace", "Share", "Extra allocations a call", "Target", "Met")
	defer b.endBlock()
	server := httptest.NewServer(http.HandlerFunc(answerAtOnce))
	defer server.Close()
	for _, job := range []sim.Job{{Name: "GET", Reads: 10}, {Name: "POST"}} {
		if !b.match.MatchString(job.Name) {
			continue
		}
		job.Calls, job.Workers, job.URL = callsPerRound, costWorkers, server.URL
		bare, ours, err := takeTurns(job, costRounds)
		if err != nil {
			return err
		}
		shares := make([]float64, costRounds)
		for i := range shares {
			shares[i] = ours.perSecond[i] / bare.perSecond[i]
		}
		share := quantile(shares, 0.5)
		b.row(job.Name, rateCell(quantile(bare.perSecond, 0.5)), rateCell(quantile(ours.perSecond, 0.5)),
			fmt.Sprintf("%.1f%% (%.0f to %.0f)", 100*share, 100*quantile(shares, 0.25), 100*quantile(shares, 0.75)),
			fmt.Sprintf("%.0f", quantile(ours.allocations, 0.5)-quantile(bare.allocations, 0.5)),
			percent(minThroughput), b.verdict(share >= minThroughput))
	}
	return nil
}

// rounds is one client's figures, in the order that they were measured.
type rounds struct {
	hc                     *http.Client
	shape                  func(int, *sim.Call)
	perSecond, allocations []float64
}

func takeTurns(job sim.Job, count int) (bare, ours *rounds, err error) {
	// They share the pool, so that neither pays for opening connections.
	pool := newPool()
	defer pool.CloseIdleConnections()
	bare = &rounds{hc: &http.Client{Transport: pool}}
	if job.Writes() > 0 {
		bare.shape = func(_ int, call *sim.Call) { call.Header[idempotency.DefaultHeader] = []string{uuid.NewString()} }
	}
	ours = &rounds{hc: paced(setting{base: pool, options: client.WithRate(1e9, 1e9)})}
	job.Run(bare.hc, ours.hc)

	order := []*rounds{bare, ours}
	for range count {
		for _, r := range order {
			if err := r.measure(job); err != nil {
				return nil, nil, err
			}
		}
		slices.Reverse(order)
	}
	return bare, ours, nil
}

func (r *rounds) measure(job sim.Job) error {
	job.Shape = r.shape
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	elapsed, err := timeJob(job, r.hc)
	runtime.ReadMemStats(&after)
	r.perSecond = append(r.perSecond, float64(job.Calls)/elapsed.Seconds())
	r.allocations = append(r.allocations, float64(after.Mallocs-before.Mallocs)/float64(job.Calls))
	return err
}

func timeJob(job sim.Job, hc *http.Client) (time.Duration, error) {
	started := time.Now()
	if failed := job.Run(hc); failed > 0 {
		return 0, fmt.Errorf("%d of %d calls failed", failed, job.Calls)
	}
	return time.Since(started), nil
}

func rateCell(perSecond float64) string { return grouped(int(math.Round(perSecond))) + "/s" }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Round(q*float64(len(values)-1)))]
}

func (b *bench) heldRate() error {
	b.paragraph("A set rate on the real clock: %s POSTs from %d workers, counted as they reach the server.", grouped(heldRate*heldSeconds), costWorkers)
	b.tableHead("Option", "Rate", "Error", "Slowest and fastest second", "Target", "Met")
	defer b.endBlock()
	for _, burst := range []int{1, 100} {
		name := fmt.Sprintf("`WithRate(%d, %d)`", heldRate, burst)
		if !b.match.MatchString(name) {
			continue
		}
		arrivals, err := arrivalTimes(heldRate*heldSeconds, client.WithRate(heldRate, burst))
		if err != nil {
			return err
		}
		// The burst comes on top of the rate.
		arrivals = arrivals[burst-1:]
		span := arrivals[len(arrivals)-1].Sub(arrivals[0])
		counts := make([]int, span/time.Second+1)
		for _, at := range arrivals {
			counts[at.Sub(arrivals[0])/time.Second]++
		}
		whole := counts[:max(1, len(counts)-1)]
		perSecond := float64(len(arrivals)-1) / span.Seconds()
		miss := perSecond/heldRate - 1
		b.row(name, rateCell(perSecond), fmt.Sprintf("%+.2f%%", 100*miss), grouped(slices.Min(whole))+" and "+grouped(slices.Max(whole)),
			fmt.Sprintf("within %g%%", 100*heldRateMargin), b.verdict(math.Abs(miss) <= heldRateMargin))
	}
	return nil
}

func arrivalTimes(calls int, option client.Option) ([]time.Time, error) {
	var mu sync.Mutex
	arrivals := make([]time.Time, 0, calls)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		arrivals = append(arrivals, time.Now())
		mu.Unlock()
		answerAtOnce(w, req)
	}))
	_, err := timeJob(sim.Job{Calls: calls, Workers: costWorkers, URL: server.URL}, paced(setting{options: option}))
	server.Close()
	return arrivals, err
}
