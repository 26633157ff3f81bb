// Package evenpacetest has imitations of rate-limited APIs, for testing the code that calls them.
//
// A Server is an http.Handler, for httptest. It is also an http.RoundTripper
// that needs no network, so that under testing/synctest a job of minutes takes
// milliseconds. It accepts any host and path, and answers a write with
// {"id":N} and a read with {"data":[]}. It reads only the first 1 MiB of a body.
package evenpacetest

import (
	"math"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Options are the conditions that a Server runs under. The zero value is a perfect network.
type Options struct {
	// RoundTrip is the mean time to an answer. Each varies by up to half.
	RoundTrip time.Duration
	// LoseEvery drops the connection after one in that many writes has been
	// applied: 1 loses the reply to each, and 10 to every tenth. Zero loses none.
	LoseEvery int
}

func (o Options) conditions() testserver.Options {
	if o.RoundTrip < 0 || o.LoseEvery < 0 {
		panic("evenpacetest: an option is negative")
	}
	return testserver.Options{Latency: o.RoundTrip, Faults: testserver.Faults{LoseEvery: o.LoseEvery}}
}

// Server is one imitated API. It is safe for concurrent use, and needs no closing.
// Under testing/synctest, make it inside the bubble.
type Server struct{ api *testserver.Server }

// Kard keeps Kard's published ramp for each issuer, named by a path that begins
// /v2/issuers/{id}/. It ignores idempotency keys, so a write that is sent twice is applied twice.
// A list sent to a bulk route gets Kard's own answer, and each element is a Write.
func Kard(options Options) *Server {
	return &Server{testserver.NewKard(testserver.KardLimits{}, options.conditions())}
}

// Noryo keeps Noryo's sandbox limit, a burst of 60 and then 5 a second, for each API key.
// A request needs a key in Authorization or X-Api-Key, and a write needs a JSON content type.
// A write that is repeated under one Idempotency-Key is applied once.
func Noryo(options Options) *Server {
	return &Server{testserver.NewNoryo(testserver.NoryoSandbox, options.conditions())}
}

// Bucket allows a burst, and then so many requests a second. It states no limit,
// refuses with a 429 and Retry-After, and ignores idempotency keys.
// It panics unless both figures are positive.
func Bucket(perSecond float64, burst int, options Options) *Server {
	if !(perSecond > 0) || math.IsInf(perSecond, 1) || burst < 1 {
		panic("evenpacetest: a bucket needs a positive, finite rate and a burst of at least 1")
	}
	rules := testserver.Rules{Limit: testserver.Bucket{Capacity: burst, PerSecond: perSecond}, Style: testserver.RetryAfter}
	return &Server{testserver.New(rules, options.conditions())}
}

// ServeHTTP answers a request that came over a network.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.api.ServeHTTP(w, r) }

// RoundTrip answers a request in memory. A lost reply is io.ErrUnexpectedEOF.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	return testserver.Direct{Handler: s.api}.RoundTrip(req)
}

// Write is a request that took effect. Key is its Idempotency-Key, and URI its path and query.
type Write struct{ Method, URI, Key, Body string }

// Ledger returns the writes that were applied, in order, whether or not their replies arrived.
func (s *Server) Ledger() (writes []Write) {
	for _, w := range s.api.Ledger() {
		writes = append(writes, Write{w.Method, w.URI, w.Key, w.Body})
	}
	return writes
}

// Refused returns how many requests were over the limit.
func (s *Server) Refused() int { return s.api.Stats().Refused }
