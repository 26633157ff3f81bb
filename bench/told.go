package main

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// toldLimit is a server's true limit, as given to the peers that need one.
type toldLimit struct {
	count int
	per   time.Duration
	shape limitShape
}

type limitShape int

const (
	evenRate    limitShape = iota // or a sliding window, which is best spent evenly
	fixedWindow                   // count may go at once, in each window
	tokenBucket                   // count may go at once, on top of the rate
	openCap                       // count may be open at once
)

func (l toldLimit) perSecond() float64 { return float64(l.count) / l.per.Seconds() }

func tell(limit testserver.Limit) toldLimit {
	switch l := limit.(type) {
	case testserver.Bucket:
		return toldLimit{l.Capacity, time.Duration(float64(l.Capacity) / l.PerSecond * float64(time.Second)), tokenBucket}
	case testserver.OpenCap:
		return toldLimit{count: int(l), shape: openCap}
	case testserver.Window:
		if l.Kind == testserver.Aligned || l.Kind == testserver.Anchored {
			return toldLimit{l.Limit, l.Length, fixedWindow}
		}
		// A sliding window refuses some of an even rate that is exactly its limit.
		return toldLimit{l.Limit, l.Length + l.Length/50, evenRate}
	}
	return toldLimit{}
}

// forEachLimit makes a told client for each of a server's limits.
func forEachLimit(connect func(setting) *http.Client) func(setting) *http.Client {
	return func(s setting) *http.Client {
		if s.limitOf == nil {
			return connect(s)
		}
		var mu sync.Mutex
		clients := map[string]*http.Client{}
		return &http.Client{Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			name, limit := s.limitOf(req)
			mu.Lock()
			if clients[name] == nil {
				clients[name] = connect(setting{base: s.base, limit: tell(limit)})
			}
			hc := clients[name]
			mu.Unlock()
			return hc.Transport.RoundTrip(req)
		})}
	}
}

func atMostOpen(count int, base http.RoundTripper) http.RoundTripper {
	open := semaphore.NewWeighted(int64(count))
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := open.Acquire(req.Context(), 1); err != nil {
			return nil, err
		}
		defer open.Release(1)
		return base.RoundTrip(req)
	})
}

// promptNumber is the context's key to the number of a call's prompt.
type promptNumber struct{}

var numberInPrompt = regexp.MustCompile(`"content":"-(\d+)`)

// toldEverySize is what a user with a tokenizer and the account's limits would write.
func toldEverySize(s setting) *http.Client {
	type limiters struct{ requests, tokens *rate.Limiter }
	perMinute := func(count int) *rate.Limiter { return rate.NewLimiter(rate.Limit(count)/60, count) }
	job, base := s.tokens, s.base
	var byModel sync.Map
	s.base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		n := req.Context().Value(promptNumber{}).(int)
		stored, _ := byModel.LoadOrStore(job.Model(n), limiters{perMinute(job.Limits.Each.Requests), perMinute(job.Limits.Each.Tokens)})
		model, cost := stored.(limiters), job.Tokens(n)
		if job.ChargesMaxTokens {
			cost = max(cost, job.MaxTokens)
		}
		if err := model.tokens.WaitN(req.Context(), cost); err != nil {
			return nil, err
		}
		if err := model.requests.Wait(req.Context()); err != nil {
			return nil, err
		}
		return base.RoundTrip(req)
	})
	retrying := retryableUnlimited(s).Transport
	return &http.Client{Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		body, err := req.GetBody()
		if err != nil {
			return nil, err
		}
		start, _ := io.ReadAll(io.LimitReader(body, 200))
		n, _ := strconv.Atoi(string(numberInPrompt.FindSubmatch(start)[1]))
		return retrying.RoundTrip(req.WithContext(context.WithValue(req.Context(), promptNumber{}, n)))
	})}
}
