// Command service plays Kard's own example, a jump from 400 calls a second to
// 1,200, as live traffic in which each call has a deadline. The same calls go
// through bare net/http and through the client, each to its own stand-in for Kard.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

const (
	steady, jump = 400, 1200
	deadline     = time.Second
	kardURL      = "http://kard.test" + demo.KardPath
)

// service calls Kard once for each request of its own, and counts how that ends.
type service struct {
	name string
	kard *testserver.Server
	hc   *http.Client

	mu                          sync.Mutex
	succeeded, notSent, unknown int
	longestWait                 time.Duration
}

func newService(name string) *service {
	kard := testserver.NewKard(testserver.KardLimits{Start: 1.05 * steady}, testserver.Options{Latency: 100 * time.Millisecond})
	return &service{name: name, kard: kard, hc: &http.Client{Transport: testserver.Direct{Handler: kard}}}
}

func (s *service) handle(ctx context.Context, row int) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	err := demo.Post(ctx, s.hc, kardURL, row)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch _, answered := errors.AsType[*client.APIError](err); {
	case err == nil:
		s.succeeded++
	case answered:
		// The server counts its own 429s.
	case errors.Is(err, retry.ErrNotSent):
		// A real service would answer 503 with this as its Retry-After, or snooze the job.
		wait, _ := retry.After(err)
		s.notSent, s.longestWait = s.notSent+1, max(s.longestWait, wait)
	default:
		s.unknown++
	}
}

func main() { demo.Main(func(ctx context.Context) error { return run(ctx, os.Stdout) }) }

func run(ctx context.Context, out io.Writer) (err error) {
	bare, paced := newService("net/http"), newService("evenpace")
	if paced.hc, err = client.Wrap(paced.hc, client.Kard(), client.WithStartRate(steady)); err != nil {
		return err
	}

	var calls sync.WaitGroup
	rows, due := 0, time.Now()
	offer := func(perSecond, seconds int) {
		for range perSecond * seconds {
			due, rows = due.Add(time.Second/time.Duration(perSecond)), rows+1
			time.Sleep(time.Until(due))
			row := rows
			calls.Go(func() { bare.handle(ctx, row) })
			calls.Go(func() { paced.handle(ctx, row) })
		}
	}
	offer(steady, 1)
	offer(jump, 5)
	calls.Wait()

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%d calls\tsucceeded\tnot sent\tunknown\t429s\t\n", rows)
	for _, s := range []*service{bare, paced} {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t\n", s.name, s.succeeded, s.notSent, s.unknown, s.kard.Stats().Refused)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(out, "Calls that were not sent could come back within %v.\n", paced.longestWait.Round(100*time.Millisecond))
	return client.Shutdown(ctx, paced.hc)
}
