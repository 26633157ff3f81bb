// Command batch pushes a batch through stand-ins for Kard and Noryo over real
// HTTP, with evenpace and with plain go-retryablehttp. The four runs go side by
// side, each against a server of its own on loopback.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

type job struct {
	provider, path string
	start          func() demo.API
	profile        client.Option
	calls, workers int
}

func jobs(kardCalls, noryoCalls int) []job {
	return []job{
		{"Kard", demo.KardPath, demo.Kard, client.Kard(), kardCalls, 256},
		{"Noryo", "/items", demo.Noryo, client.Noryo(), noryoCalls, 100},
	}
}

func main() {
	demo.Main(func(ctx context.Context) error { return compare(ctx, os.Stdout, jobs(1600, 110)) })
}

func compare(ctx context.Context, out io.Writer, jobs []job) error {
	var runs []*run
	for _, job := range jobs {
		paced, err := client.New(job.profile)
		if err != nil {
			return err
		}
		plain := retryablehttp.NewClient()
		plain.Logger = nil
		runs = append(runs,
			&run{job: job, name: "evenpace", hc: paced},
			&run{job: job, name: "go-retryablehttp", hc: plain.StandardClient()})
	}

	var running sync.WaitGroup
	for _, r := range runs {
		running.Go(func() { r.send(ctx) })
	}
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()
	for {
		select {
		case <-time.After(2 * time.Second):
			printProgress(out, runs)
		case <-done:
			return printTable(out, runs)
		}
	}
}

// run is one job through one client.
type run struct {
	job
	name string
	hc   *http.Client

	succeeded atomic.Int64
	api       demo.API
	elapsed   time.Duration
}

func (r *run) send(ctx context.Context) {
	r.api = r.start()
	defer r.api.Close()
	started := time.Now()
	// Failures show in the table, as calls lost.
	_ = demo.Each(r.calls, r.workers, func(row int) error {
		err := demo.Post(ctx, r.hc, r.api.URL+r.path, row)
		if err == nil {
			r.succeeded.Add(1)
		}
		return err
	})
	r.elapsed = time.Since(started)
}

func printProgress(out io.Writer, runs []*run) {
	for _, r := range runs {
		fmt.Fprintf(out, "%s/%s %3d%%   ", r.provider, r.name, 100*int(r.succeeded.Load())/r.calls)
	}
	fmt.Fprintln(out)
}

// printTable takes its counts from the servers, so both clients are measured alike.
func printTable(out io.Writer, runs []*run) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nAPI\tclient\tcalls\tsent\trefused\tretried\tapplied\tlost\ttime")
	for _, r := range runs {
		seen := r.api.Stats()
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\t%.1fs\n", r.provider, r.name,
			r.calls, seen.Requests, seen.Refused, max(0, seen.Requests-r.calls), seen.Applied, r.calls-int(r.succeeded.Load()), r.elapsed.Seconds())
	}
	return table.Flush()
}
