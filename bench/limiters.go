package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/go-chi/httprate"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// realLimiter is a limiter that others wrote, to be run on loopback.
type realLimiter struct {
	limit testserver.Limit
	// work is how long the backend takes.
	work time.Duration
	// missing says what must be installed first, or is empty.
	missing string
	start   func() (url string, stop func(), err error)
}

func needs(program string) (missing string) {
	if findProgram(program) == "" {
		return program + " is not installed"
	}
	return ""
}

func httpRate(count int, length time.Duration) realLimiter {
	return realLimiter{limit: testserver.Window{Limit: count, Length: length, Kind: testserver.Weighted}, start: func() (string, func(), error) {
		// Its first window starts when it is made, which must be with the job.
		limiter := sync.OnceValue(func() *httprate.RateLimiter { return httprate.NewRateLimiter(count, length) })
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { limiter().RespondOnLimit(w, req, "all") }))
		return server.URL, server.Close, nil
	}}
}

// nginxConfig proxies to a backend, because "return" would bypass the limit.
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
	access_log off;
	%s
	upstream backend { server %s max_conns=%d; keepalive 64; }
	server {
		listen %s;
		location / {
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_pass http://backend;
		}
	}
}
`

func nginxRate(perSecond, burst, status int) realLimiter {
	rules := fmt.Sprintf("limit_req_zone $binary_remote_addr zone=api:1m rate=%dr/s; limit_req zone=api burst=%d nodelay; limit_req_status %d;", perSecond, burst, status)
	return nginx(testserver.Bucket{Capacity: burst, PerSecond: float64(perSecond)}, 0, rules, 0)
}

func nginxConnections(open int, work time.Duration, status int) realLimiter {
	rules := fmt.Sprintf("limit_conn_zone $binary_remote_addr zone=api:1m; limit_conn api %d; limit_conn_status %d;", open, status)
	return nginx(testserver.OpenCap(open), work, rules, 0)
}

// nginxUpstream has no limiter. It answers 502 while that many requests are with the backend.
func nginxUpstream(open int, work time.Duration) realLimiter {
	return nginx(testserver.OpenCap(open), work, "", open)
}

// nginx takes a maxConns of zero for no bound.
func nginx(limit testserver.Limit, work time.Duration, rules string, maxConns int) realLimiter {
	return realLimiter{limit, work, needs("nginx"), func() (string, func(), error) {
		return startProxy("nginx", work,
			func(backend, address string) string {
				return fmt.Sprintf(nginxConfig, rules, backend, maxConns, address)
			},
			func(config string) []string {
				return []string{"-p", filepath.Dir(config), "-c", config, "-e", "stderr"}
			})
	}}
}

// haproxyConfig counts every request, refused or not, in a sliding window.
const haproxyConfig = `
global
	maxconn 512
	nbthread 1
defaults
	mode http
	timeout connect 5s
	timeout client 60s
	timeout server 60s
listen api
	bind %s
	stick-table type ip size 1k expire 60s store http_req_rate(%dms)
	http-request track-sc0 src
	http-request deny deny_status 429 if { sc_http_req_rate(0) gt %d }
	server backend %s
`

func haproxy(count int, length time.Duration) realLimiter {
	limit := testserver.Window{Limit: count, Length: length, Kind: testserver.Weighted}
	return realLimiter{limit, 0, needs("haproxy"), func() (string, func(), error) {
		return startProxy("haproxy", 0,
			func(backend, address string) string {
				return fmt.Sprintf(haproxyConfig, address, length.Milliseconds(), count, backend)
			},
			func(config string) []string { return []string{"-db", "-f", config} })
	}}
}

// startProxy runs a program from a configuration file, in front of a backend that takes work to answer.
func startProxy(program string, work time.Duration, configure func(backend, address string) string, args func(config string) []string) (string, func(), error) {
	address, err := freeAddress()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "evenpace-"+program)
	if err != nil {
		return "", nil, err
	}
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(work) }))
	cleanUp := func() { backend.Close(); _ = os.RemoveAll(dir) }

	config := filepath.Join(dir, "config")
	var kill func()
	if err = os.WriteFile(config, []byte(configure(backend.Listener.Addr().String(), address)), 0o600); err == nil {
		kill, err = startDaemon(address, findProgram(program), args(config)...)
	}
	if err != nil {
		cleanUp()
		return "", nil, err
	}
	return "http://" + address, func() { kill(); cleanUp() }, nil
}

// express sends the headers of an IETF draft, or its default ones if that is empty.
func express(count int, length time.Duration, draft string) realLimiter {
	missing := needs("node")
	if _, err := os.Stat("express/node_modules/express-rate-limit"); err != nil {
		missing = "express-rate-limit is not installed (`npm install --prefix bench/express`)"
	}
	return realLimiter{testserver.Window{Limit: count, Length: length, Kind: testserver.Anchored}, 0, missing, func() (string, func(), error) {
		address, err := freeAddress()
		if err != nil {
			return "", nil, err
		}
		_, port, _ := net.SplitHostPort(address)
		kill, err := startDaemon(address, findProgram("node"), "express/server.js", port, strconv.Itoa(count), strconv.FormatInt(length.Milliseconds(), 10), draft)
		return "http://" + address, kill, err
	}}
}
