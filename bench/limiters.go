package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/httprate"
)

// decision is what a limiter did with one request.
type decision struct {
	at      time.Time
	refused bool
}

// runningLimiter stands in front of a backend. stop returns all that it decided.
type runningLimiter struct {
	url  string
	stop func() ([]decision, error)
}

func startHTTPRate(limit toldLimit) runningLimiter {
	var mu sync.Mutex
	var decisions []decision
	limiter := httprate.NewRateLimiter(limit.count, limit.per)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		refused := limiter.RespondOnLimit(w, req, "all")
		mu.Lock()
		defer mu.Unlock()
		decisions = append(decisions, decision{time.Now(), refused})
	}))
	return runningLimiter{server.URL, func() ([]decision, error) { server.Close(); return decisions, nil }}
}

// nginxConfig proxies to a backend, because "return" would bypass limit_req.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	log_format decisions '$msec $limit_req_status';
	access_log decisions.log decisions;
	limit_req_zone $binary_remote_addr zone=api:1m rate=%.0fr/s;
	upstream backend { server %s; keepalive 64; }
	server {
		listen %s;
		location / {
			limit_req zone=api burst=%d nodelay;
			limit_req_status %d;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_pass http://backend;
		}
	}
}
`

func startNginx(limit toldLimit, status int) (runningLimiter, error) {
	address, err := freeAddress()
	if err != nil {
		return runningLimiter{}, err
	}
	dir, err := os.MkdirTemp("", "evenpace-nginx")
	if err != nil {
		return runningLimiter{}, err
	}
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	cleanUp := func() error { backend.Close(); return os.RemoveAll(dir) }

	config := filepath.Join(dir, "nginx.conf")
	text := fmt.Appendf(nil, nginxConfig, limit.perSecond(), backend.Listener.Addr(), address, limit.count, status)
	if err := os.WriteFile(config, text, 0o600); err != nil {
		return runningLimiter{}, errors.Join(err, cleanUp())
	}
	kill, err := startDaemon(address, findProgram("nginx"), "-p", dir, "-c", config, "-e", "stderr")
	if err != nil {
		return runningLimiter{}, errors.Join(err, cleanUp())
	}
	return runningLimiter{"http://" + address, func() ([]decision, error) {
		// nginx logs a request just after answering it.
		time.Sleep(100 * time.Millisecond)
		kill()
		decisions, err := readNginxLog(filepath.Join(dir, "decisions.log"))
		return decisions, errors.Join(err, cleanUp())
	}}, nil
}

func readNginxLog(path string) (decisions []decision, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		var at float64
		var status string
		if _, err := fmt.Sscan(line, &at, &status); err != nil {
			return nil, fmt.Errorf("nginx logged %q: %w", line, err)
		}
		decisions = append(decisions, decision{time.UnixMilli(int64(1000 * at)), status == "REJECTED"})
	}
	return decisions, nil
}
