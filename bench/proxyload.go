package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	bareProxyRole role = "bare proxy"

	loadCallers = 64
	// The two proxies take turns, so that a change in the machine's load falls on both.
	loadRounds, loadRound = 9, time.Second
)

// bareProxy is httputil.ReverseProxy with nothing but a pool of connections as large as ours.
func bareProxy(input *json.Decoder, output *json.Encoder) error {
	var text string
	if err := input.Decode(&text); err != nil {
		return err
	}
	to, err := url.Parse(text)
	if err != nil {
		return err
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }, Transport: &http.Transport{MaxIdleConnsPerHost: 1024},
	})
	if err := output.Encode(server.URL); err != nil {
		return err
	}
	// The input ends when the parent does.
	_ = input.Decode(&text)
	return nil
}

func newUnlimitedAPI() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":1}`)
	}))
}

func (b *bench) proxyThroughput(w workshop, name string) error {
	api := newUnlimitedAPI()
	defer api.Close()
	ourURL, kill, err := w.startProxy(api.URL, "--rate", "1000000")
	if err != nil {
		return err
	}
	defer kill()
	bare, err := startChild(context.Background(), bareProxyRole)
	if err != nil {
		return err
	}
	defer bare.stop()
	var bareURL string
	if err := errors.Join(bare.Encode(api.URL), bare.Decode(&bareURL)); err != nil {
		return err
	}

	hc := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: loadCallers}}
	defer hc.CloseIdleConnections()
	var ours, theirs, ratios []float64
	for range loadRounds {
		ourRate, ourErr := callsPerSecond(hc, ourURL)
		bareRate, bareErr := callsPerSecond(hc, bareURL)
		if err := errors.Join(ourErr, bareErr); err != nil {
			return err
		}
		ours, theirs, ratios = append(ours, ourRate), append(theirs, bareRate), append(ratios, ourRate/bareRate)
	}
	median := func(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }
	b.row(name, "POSTs a second: ours, a bare ReverseProxy's", grouped(int(median(ours)))+", "+grouped(int(median(theirs))), "", "")
	b.row("", "Ours over the bare one's", fmt.Sprintf("%.2f", median(ratios)), "0.85", b.verdict(median(ratios) >= 0.85))
	return nil
}

func callsPerSecond(hc *http.Client, url string) (float64, error) {
	var calls atomic.Int64
	var callers errgroup.Group
	started := time.Now()
	for range loadCallers {
		callers.Go(func() (err error) {
			for err == nil && time.Since(started) < loadRound {
				err = postOnce(hc, url)
				calls.Add(1)
			}
			return err
		})
	}
	err := callers.Wait()
	return float64(calls.Load()) / time.Since(started).Seconds(), err
}

const crowdSize, crowdBody = 10_000, 1 << 10

func (b *bench) crowd(w workshop, name string) error {
	if runtime.GOOS != "linux" {
		b.row(name, "Skipped: it reads the peak from /proc", "", "", "")
		return nil
	}
	api := newUnlimitedAPI()
	defer api.Close()
	proxy := exec.Command(w.command, "proxy", "--to", api.URL, "--rate", "1/h", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	printed, err := proxy.StdoutPipe()
	if err == nil {
		err = proxy.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _ = proxy.Process.Kill(), proxy.Wait() }()
	var addresses []string
	for lines := bufio.NewScanner(printed); len(addresses) < 2; {
		if !lines.Scan() {
			return errors.New("the proxy did not start")
		}
		addresses = append(addresses, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text()))
	}

	var callers []net.Conn
	defer func() {
		for _, conn := range callers {
			_ = conn.Close()
		}
	}()
	arrive := func(count int) error {
		for range count {
			conn, err := net.Dial("tcp", addresses[0])
			if err != nil {
				return err
			}
			callers = append(callers, conn)
			fmt.Fprintf(conn, "POST /items HTTP/1.1\r\nHost: localhost\r\nUser-Agent: bench\r\nAccept: */*\r\nAuthorization: Bearer key\r\n"+
				"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", crowdBody, strings.Repeat(" ", crowdBody))
		}
		return awaitQueue("http://"+addresses[1], crowdSize)
	}
	// The first call leaves at once, and the rest wait for an hour.
	if err := arrive(1 + crowdSize); err != nil {
		return err
	}
	waiting := peakMegabytes(proxy.Process)
	b.row(name, "Peak resident memory, with bodies of 1 KiB", fmt.Sprintf("%d MB", waiting), "300 MB", b.verdict(0 < waiting && waiting < 300))

	const turn = 100
	for range crowdSize / turn {
		for _, conn := range callers[1 : 1+turn] {
			_ = conn.Close()
		}
		callers = slices.Delete(callers, 1, 1+turn)
		if err := arrive(turn); err != nil {
			return err
		}
	}
	b.row("", "The same, once each caller has given way to a new one", fmt.Sprintf("%d MB", peakMegabytes(proxy.Process)), "", "")
	return nil
}

// peakMegabytes returns zero if it cannot tell.
func peakMegabytes(process *os.Process) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, _ = fmt.Sscan(peak, &kibibytes)
	return kibibytes * 1024 / 1e6
}

func awaitQueue(admin string, want int) error {
	var snapshot struct{ Scopes []struct{ Queued int } }
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		resp, err := http.Get(admin + "/snapshot")
		if err != nil {
			return err
		}
		if err := errors.Join(json.NewDecoder(resp.Body).Decode(&snapshot), resp.Body.Close()); err != nil {
			return err
		}
		if slices.ContainsFunc(snapshot.Scopes, func(scope struct{ Queued int }) bool { return scope.Queued >= want }) {
			return nil
		}
	}
	return fmt.Errorf("the queue did not reach %d calls: %v", want, snapshot.Scopes)
}
