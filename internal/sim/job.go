// Package sim runs jobs against the test servers. The tests and the benchmark
// share its scenarios, so that they measure the same thing.
package sim

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

// Account is the issuer, and the API key, that jobs use.
const Account = "acme"

// Job is a batch of calls made by a pool of workers.
type Job struct {
	Calls, Workers int
	// Offered is how many calls become ready each second. Zero means all at once.
	Offered float64
	// Burst is how many of them become ready together.
	Burst int
	// Steady keeps to that rate after a delay, and does not make up for it.
	Steady bool
	// Reads is how many calls in every ten are GETs. The rest are POSTs.
	Reads int
	// URL is where the calls go.
	URL string
	// Name keeps the job's requests apart from those of other jobs.
	Name string
	// Shape changes the nth call, for a job whose calls are not all alike. It cannot be sent to another process.
	Shape func(n int, call *Call) `json:"-"`
	// Doomed are the calls that can never succeed. The job neither waits for them nor counts them.
	Doomed []int
	// Deadline bounds each call. Zero means no bound.
	Deadline time.Duration
	// Resubmits makes a failed call again a second later, as a user would after an outage.
	Resubmits bool
}

// Call is what a request is built from. Its ID must show in its URL or its Body.
type Call struct {
	ID, Method, URL, Body string
	Header                http.Header
}

// Writes is the number of the job's calls that are POSTs and can succeed.
func (j Job) Writes() int {
	writes := j.Calls/10*(10-j.Reads) + min(j.Calls%10, 10-j.Reads)
	for _, n := range j.Doomed {
		if !j.reads(n) {
			writes--
		}
	}
	return writes
}

func (j Job) reads(n int) bool { return n%10 >= 10-j.Reads }

// Request builds the job's nth call. No two are alike.
func (j Job) Request(n int) *http.Request { return j.request(context.Background(), n) }

func (j Job) request(ctx context.Context, n int) *http.Request {
	call := Call{ID: j.Name + "-" + strconv.Itoa(n), Method: http.MethodPost, URL: j.URL}
	call.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + Account}}
	if slices.Contains(j.Doomed, n) {
		call.ID += "-" + testserver.Doomed
	}
	if j.reads(n) {
		call.Method, call.URL = http.MethodGet, j.URL+"?row="+call.ID
	} else {
		call.Body = `{"row":"` + call.ID + `"}`
	}
	if j.Shape != nil {
		j.Shape(n, &call)
	}
	var body io.Reader
	if call.Body != "" {
		body = strings.NewReader(call.Body)
	}
	req, err := http.NewRequestWithContext(ctx, call.Method, call.URL, body)
	if err != nil {
		panic(err)
	}
	req.Header = call.Header
	return req
}

// Tally is how a job went, as its caller saw it.
type Tally struct {
	// Took is the time until the last call that was not doomed had ended.
	Took time.Duration
	// Latency is the mean time from a call's being made to its end.
	Latency time.Duration
	// Failed counts the calls that did not end in a 2xx. Of those, FailedReads
	// were GETs, and Unsent ended in retry.ErrNotSent, the first with the text UnsentError.
	Failed, FailedReads, Unsent int
	UnsentError                 string
	// Waits has, for each call of a job with a Deadline, the time until its last attempt left.
	Waits []time.Duration
}

// Run makes the calls, shared out between the clients' workers, and returns
// how many did not end in a 2xx.
func (j Job) Run(clients ...*http.Client) (lost int) {
	return j.Play(context.Background(), clients...).Failed
}

// Play is Run with a fuller account. Once ctx ends, the calls that are left count as failed.
func (j Job) Play(ctx context.Context, clients ...*http.Client) Tally {
	p := &play{Job: j, started: time.Now(), ctx: ctx}
	p.doomedCtx, p.dropDoomed = context.WithCancel(ctx)
	defer p.dropDoomed()
	var next atomic.Int64
	var workers sync.WaitGroup
	for worker := range j.Workers {
		workers.Go(func() {
			lag := j.lag(worker)
			time.Sleep(lag)
			for n := int(next.Add(1)) - 1; n < j.Calls; n = int(next.Add(1)) - 1 {
				if p.make(clients[worker%len(clients)], n, lag) != nil && ctx.Err() == nil {
					// Many calls can fail at one instant.
					time.Sleep(lag)
				}
			}
		})
	}
	workers.Wait()
	return p.tally
}

// lag is a few nanoseconds by which a worker follows the one before it, and
// differs from those of other jobs. Workers that woke together would race.
func (j Job) lag(worker int) time.Duration {
	const lanes = 61
	return time.Duration(worker*lanes + int(crc32.ChecksumIEEE([]byte(j.Name))%lanes) + 1)
}

type play struct {
	Job
	started        time.Time
	ctx, doomedCtx context.Context
	dropDoomed     context.CancelFunc

	mu    sync.Mutex
	tally Tally
	ended int
	// behind is the time that a Steady job has given up.
	behind time.Duration
}

func (p *play) make(hc *http.Client, n int, lag time.Duration) error {
	if p.Offered > 0 && p.ctx.Err() == nil {
		time.Sleep(time.Until(p.ready(n).Add(lag)))
	}
	if slices.Contains(p.Doomed, n) {
		return outcome(hc, p.request(p.doomedCtx, n))
	}
	made := time.Now()
	err := p.attempt(hc, n)
	for err != nil && p.Resubmits && p.ctx.Err() == nil {
		time.Sleep(time.Second + lag)
		err = p.attempt(hc, n)
	}
	p.end(n, time.Since(made), err)
	return err
}

func (p *play) ready(n int) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.started.Add(p.behind + testserver.Demand{Offered: p.Offered, Burst: p.Burst}.ReadyAt(n))
	if p.Steady {
		p.behind += max(0, time.Since(due))
	}
	return due
}

// departure is the context's key to a *time.Time, which the scenario's transport sets at each attempt.
type departure struct{}

func (p *play) attempt(hc *http.Client, n int) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if p.Deadline == 0 {
		return outcome(hc, p.request(p.ctx, n))
	}
	made := time.Now()
	left := made.Add(p.Deadline)
	ctx, cancel := context.WithTimeout(context.WithValue(p.ctx, departure{}, &left), p.Deadline)
	defer cancel()
	err := outcome(hc, p.request(ctx, n))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally.Waits = append(p.tally.Waits, left.Sub(made))
	return err
}

func (p *play) end(n int, took time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	counted := p.Calls - len(p.Doomed)
	p.tally.Latency += took / time.Duration(counted)
	if p.ended++; p.ended == counted {
		p.tally.Took = time.Since(p.started)
		p.dropDoomed()
	}
	if err == nil {
		return
	}
	if p.tally.Failed++; p.reads(n) {
		p.tally.FailedReads++
	}
	if errors.Is(err, retry.ErrNotSent) {
		if p.tally.Unsent++; p.tally.UnsentError == "" {
			p.tally.UnsentError = err.Error()
		}
	}
}

var errStatus = errors.New("the status is not 2xx")

func outcome(hc *http.Client, req *http.Request) error {
	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode/100 != 2 {
		return errStatus
	}
	return err
}

// Succeeds makes one call, and says whether it ended in a 2xx.
func Succeeds(hc *http.Client, req *http.Request) bool { return outcome(hc, req) == nil }
