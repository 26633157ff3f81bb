// Package sim runs jobs against the test servers. The tests and the benchmark
// share its scenarios, so that they measure the same thing.
package sim

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Account is the issuer, and the API key, that jobs use.
const Account = "acme"

// Job is a batch of calls made by a pool of workers.
type Job struct {
	Calls, Workers int
	// Offered is how many calls become ready each second. Zero means all at once.
	Offered float64
	// Reads is how many calls in every ten are GETs. The rest are POSTs.
	Reads int
	// URL is where the calls go.
	URL string
	// Name keeps the job's requests apart from those of other jobs.
	Name string
}

// Writes is the number of the job's calls that are POSTs.
func (j Job) Writes() int { return j.Calls/10*(10-j.Reads) + min(j.Calls%10, 10-j.Reads) }

// Request builds the job's nth call. No two are alike.
func (j Job) Request(n int) *http.Request {
	id := fmt.Sprintf("%s-%d", j.Name, n)
	method, target, body := http.MethodPost, j.URL, io.Reader(strings.NewReader(`{"row":"`+id+`"}`))
	if n%10 >= 10-j.Reads {
		method, target, body = http.MethodGet, j.URL+"?row="+id, nil
	}
	req, err := http.NewRequest(method, target, body)
	if err != nil {
		panic(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+Account)
	return req
}

// Run makes the calls, shared out between the clients' workers, and returns
// how many did not end in a 2xx.
func (j Job) Run(clients ...*http.Client) (lost int) {
	var next, failed atomic.Int64
	var workers sync.WaitGroup
	started := time.Now()
	for worker := range j.Workers {
		workers.Go(func() {
			for n := int(next.Add(1)) - 1; n < j.Calls; n = int(next.Add(1)) - 1 {
				if j.Offered > 0 {
					time.Sleep(time.Until(started.Add(time.Duration(float64(n) / j.Offered * float64(time.Second)))))
				}
				if !Succeeds(clients[worker%len(clients)], j.Request(n)) {
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return int(failed.Load())
}

// Succeeds makes one call, and says whether it ended in a 2xx.
func Succeeds(hc *http.Client, req *http.Request) bool {
	resp, err := hc.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode/100 == 2
}
