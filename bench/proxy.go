package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func (b *bench) proxy() error {
	b.paragraph("## The proxy")
	b.tableHead("Job", "Figure", "Measured", "Target", "Met")
	defer b.endBlock()
	return inWorkshop(func(w workshop) (errs error) {
		for _, job := range []struct {
			name string
			run  func(*bench, workshop, string) error
		}{
			{"Python and curl on one Noryo key", (*bench).mixedCallers},
			{"Throughput with no limit to keep", (*bench).proxyThroughput},
			{"Ten thousand queued callers", (*bench).crowd},
		} {
			if b.match.MatchString(job.name) {
				errs = errors.Join(errs, job.run(b, w, job.name))
			}
		}
		return errs
	})
}

// startProxy returns the URL that callers use.
func (w workshop) startProxy(to string, flags ...string) (url string, kill func(), err error) {
	address, err := freeAddress()
	if err != nil {
		return "", nil, err
	}
	kill, err = startDaemon(address, w.command, append([]string{"proxy", "--to", to, "--listen", address}, flags...)...)
	return "http://" + address, kill, err
}

const (
	pythonCalls, curlCalls, urgentCalls = 300, 200, 60
	// urgentGap is no multiple of Noryo's 200 ms, so that urgent calls come at every point between two turns.
	urgentGap = 1370 * time.Millisecond

	pythonCaller = `
import sys, urllib.request
from concurrent.futures import ThreadPoolExecutor

def post(n):
    headers = {"Content-Type": "application/json", "Evenpace-Priority": "background"}
    request = urllib.request.Request(sys.argv[1], b'{"python":%d}' % n, headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()

list(ThreadPoolExecutor(32).map(post, range(int(sys.argv[2]))))
`
)

// mixedCallers takes an urgent call's wait to be the time from its start to its arrival at the API.
func (b *bench) mixedCallers(w workshop, name string) error {
	if findProgram("python3") == "" || findProgram("curl") == "" {
		b.row(name, "Skipped: it needs python3 and curl", "", "", "")
		return nil
	}
	api, path := noryo.serve()
	waits := make(chan time.Duration, 10*urgentCalls)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if began, err := time.Parse(time.RFC3339Nano, r.Header.Get("Began")); err == nil {
			waits <- time.Since(began)
		}
		api.ServeHTTP(w, r)
	}))
	defer server.Close()
	url, kill, err := w.startProxy(server.URL, "--profile", "noryo", "-H", "Authorization: Bearer "+sim.Account)
	if err != nil {
		return err
	}
	defer kill()

	const calls = pythonCalls + curlCalls + urgentCalls
	ideal, started := api.Ideal(testserver.Demand{Account: sim.Account, Calls: calls}), time.Now()
	var callers errgroup.Group
	callers.Go(func() error {
		return finish(exec.Command("python3", "-c", pythonCaller, url+path, strconv.Itoa(pythonCalls)))
	})
	callers.Go(func() error {
		return finish(exec.Command("curl", "--noproxy", "*", "-fsS", "--parallel", "--parallel-max", "16",
			"-H", "Content-Type: application/json", "-H", "Evenpace-Priority: background", "-d", "{}", fmt.Sprintf("%s%s?n=[1-%d]", url, path, curlCalls)))
	})
	for range urgentCalls {
		time.Sleep(urgentGap)
		callers.Go(func() error {
			return postOnce(http.DefaultClient, url+path, "Evenpace-Priority", "urgent", "Began", time.Now().Format(time.RFC3339Nano))
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	ratio, stats := time.Since(started).Seconds()/ideal.Seconds(), api.Stats()
	var waited []time.Duration
	for len(waits) > 0 {
		waited = append(waited, <-waits)
	}
	slices.Sort(waited)
	longest := waited[len(waited)-1]
	b.traceSeconds(name, api.History())
	b.row(name, "Time over the ideal of "+seconds(ideal), fmt.Sprintf("%.3f", ratio), "1.05", b.verdict(ratio <= 1.05 && stats.Applied == calls))
	b.row("", fmt.Sprintf("Refused, of %d", calls), strconv.Itoa(stats.Refused), "0", b.verdict(stats.Refused == 0))
	b.row("", fmt.Sprintf("The wait of %d urgent calls: median, longest", urgentCalls),
		fmt.Sprintf("%d ms, %d ms", waited[len(waited)/2].Milliseconds(), longest.Milliseconds()), "200 ms", b.verdict(longest < 200*time.Millisecond))
	return nil
}

// postOnce takes headers as pairs of a name and a value.
func postOnce(hc *http.Client, url string, headers ...string) error {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"cents":1250}`))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("a call through the proxy drew %s", resp.Status)
}
