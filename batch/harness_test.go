package batch_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const target = "https://api.test/payments"

// rig is one job, which each run opens afresh as a new process would.
type rig struct {
	t       *testing.T
	handler http.Handler
	options []client.Option
	config  batch.Config
	// base, if set, reaches the server in handler's place.
	base http.RoundTripper
}

func newRig(t *testing.T, handler http.Handler, options ...client.Option) *rig {
	return &rig{t: t, handler: handler, options: options, config: batch.Config{
		URL:     target,
		Header:  http.Header{"Authorization": {"Bearer the-credential"}},
		Journal: filepath.Join(t.TempDir(), "journal"),
	}}
}

// onLoopback is a rig over real connections, for faults below HTTP.
func onLoopback(t *testing.T, handler http.Handler, options ...client.Option) *rig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r := newRig(t, nil, append(options, client.WithMaxAttempts(1))...)
	r.base, r.config.URL = server.Client().Transport, server.URL
	return r
}

func (r *rig) open() (*batch.Job, error) {
	base := r.base
	if base == nil {
		base = testserver.Direct{Handler: r.handler}
	}
	hc, err := client.Wrap(&http.Client{Transport: base}, r.options...)
	require.NoError(r.t, err)
	return batch.Open(hc, r.config)
}

// report is what an iterator of results yielded.
type report struct {
	byID   map[string]batch.Result
	counts map[batch.Outcome]int
	err    error
}

func (r *rig) gather(results func(*batch.Job) iter.Seq2[batch.Result, error]) report {
	job, err := r.open()
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, job.Close()) }()
	got := report{byID: map[string]batch.Result{}, counts: map[batch.Outcome]int{}}
	for result, err := range results(job) {
		if err != nil {
			got.err = err
			continue
		}
		if _, again := got.byID[result.ID]; again {
			r.t.Fatalf("two results for the item %q", result.ID)
		}
		got.byID[result.ID] = result
		got.counts[result.Outcome]++
	}
	return got
}

func (r *rig) runUntil(ctx context.Context, items ...batch.Item) report {
	return r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] { return job.Run(ctx, stream(items)) })
}

func (r *rig) run(items ...batch.Item) report { return r.runUntil(r.t.Context(), items...) }

func (r *rig) review(items ...batch.Item) report {
	return r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] { return job.Review(stream(items)) })
}

func stream(items []batch.Item) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func item(id, body string) batch.Item { return batch.Item{ID: id, Body: []byte(body)} }

func numbered(n int) (items []batch.Item) {
	for i := range n {
		items = append(items, item(fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i)))
	}
	return items
}

func timesApplied(server *testserver.Server) map[string]int {
	times := map[string]int{}
	for _, write := range server.Ledger() {
		times[write.Body]++
	}
	return times
}

func resendAll(batch.Result) bool { return true }

// Replies of a script that are not plain statuses.
const (
	dropped     = -1
	replayed402 = -2
)

// script answers with its replies in turn, and then repeats the last.
type script struct {
	mu      sync.Mutex
	replies []int
	keys    []string
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	reply := s.replies[min(len(s.keys), len(s.replies)-1)]
	s.keys = append(s.keys, r.Header.Get("Idempotency-Key"))
	s.mu.Unlock()
	switch {
	case reply == dropped:
		panic(http.ErrAbortHandler)
	case reply == replayed402:
		w.Header().Set("Idempotent-Replayed", "true")
		reply = http.StatusPaymentRequired
	case reply/100 == 3:
		w.Header().Set("Location", "/elsewhere?session=the-credential")
	}
	w.WriteHeader(reply)
}
