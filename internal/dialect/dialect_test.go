package dialect

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// The server's clock reads Unix 1,800,000,000, and ours is an hour ahead.
const date = "Date: Fri, 15 Jan 2027 08:00:00 GMT\n"

var now = time.Unix(1_800_003_600, 0)

func headerOf(lines string) http.Header {
	header := http.Header{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

type figures struct {
	limit, remaining, reset, window float64
	partition                       string
}

var spoken = map[string]struct {
	lines string
	want  []figures
}{
	"Noryo sandbox":    {"Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: 7", []figures{{60, 7, 0, 12, ""}}},
	"Noryo production": {"Noryo-RateLimit-Limit: 500\nNoryo-RateLimit-Remaining: 7", []figures{{500, 7, 0, 0, ""}}},
	"IETF draft 6":     {"RateLimit-Limit: 10\nRateLimit-Remaining: 4\nRateLimit-Reset: 3\nRateLimit-Policy: 10;w=5", []figures{{10, 4, 3, 5, ""}}},
	"IETF draft 7":     {"RateLimit: limit=2, remaining=1, reset=4\nRateLimit-Policy: 2;w=5", []figures{{2, 1, 4, 5, ""}}},
	"IETF draft 8":     {"RateLimit: \"name\"; r=1; t=4\nRateLimit-Policy: \"name\"; q=2; w=5", []figures{{2, 1, 4, 5, ""}}},
	"IETF draft 12":    {`RateLimit: "name";a=1;w=5`, []figures{{0, 1, 5, 0, ""}}},
	"stacked": {
		"RateLimit: \"day\";r=900;t=5000\nRateLimit: \"second\";r=0;t=1\nRateLimit-Policy: \"second\";q=10;w=1, \"day\";q=1000;w=86400",
		[]figures{{1000, 900, 5000, 86400, ""}, {10, 0, 1, 1, ""}},
	},
	"GitHub": {
		date + "X-RateLimit-Limit: 30\nX-RateLimit-Remaining: 9\nX-RateLimit-Reset: 1800000040\nX-RateLimit-Resource: search",
		[]figures{{30, 9, 40, 0, "search"}},
	},
	"Envoy": {"X-RateLimit-Limit: 10, 10;window=1\nX-RateLimit-Remaining: 3\nX-RateLimit-Reset: 1", []figures{{10, 3, 1, 1, ""}}},
	"Discord": {
		date + "X-RateLimit-Limit: 5\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1800000002.1\nX-RateLimit-Reset-After: 1.25\nX-RateLimit-Bucket: abcd",
		[]figures{{5, 0, 1.25, 0, "abcd"}},
	},
	"Shopify": {"X-Shopify-Shop-Api-Call-Limit: 32/40", []figures{{40, 8, 0, 0, ""}}},
	"OpenAI":  {"x-ratelimit-limit-requests: 60\nx-ratelimit-remaining-requests: 59\nx-ratelimit-reset-requests: 6m0s", []figures{{60, 59, 360, 0, ""}}},
	"Anthropic": {
		date + "anthropic-ratelimit-requests-limit: 50\nanthropic-ratelimit-requests-remaining: 2\nanthropic-ratelimit-requests-reset: 2027-01-15T08:00:30Z",
		[]figures{{50, 2, 30, 0, ""}},
	},
	"a policy on bytes": {"RateLimit: \"up\";r=1;t=4\nRateLimit-Policy: \"up\";q=2;w=5;qu=\"content-bytes\"", nil},
	"cached":            {"Age: 5\nX-Shopify-Shop-Api-Call-Limit: 32/40", nil},
	"negative":          {"Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: -1", nil},
	"over its limit":    {"Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: 61", nil},
	"not a number":      {"X-RateLimit-Limit: NaN\nX-RateLimit-Remaining: 1e9\nX-RateLimit-Reset: soon", nil},
	"malformed":         {`RateLimit: "name;r=`, nil},
}

func TestRead(t *testing.T) {
	for name, example := range spoken {
		var got []figures
		for _, r := range Read(headerOf(example.lines), now, nil) {
			got = append(got, figures{r.Limit, r.Remaining, float64(r.Reset), float64(r.Window), r.Partition})
		}
		assert.Equal(t, example.want, got, name)
	}
}

var waits = map[string]time.Duration{
	"Retry-After: 2":                                     2 * time.Second,
	"Retry-After: 2.5":                                   2500 * time.Millisecond,
	"Retry-After: 1\nRetry-After: 3":                     3 * time.Second,
	"Retry-After: 1\nRetry-After-Ms: 250":                250 * time.Millisecond,
	"Retry-After: 9223372036854775807":                   forever,
	"Retry-After: -5":                                    0,
	date + "Retry-After: Fri, 15 Jan 2027 08:00:09 GMT":  9 * time.Second,
	date + "Retry-After: Friday, 15-Jan-27 08:00:09 GMT": 9 * time.Second,
	date + "Retry-After: Fri Jan 15 08:00:09 2027":       9 * time.Second,
	date + "Retry-After: Fri, 15 Jan 2027 07:00:00 GMT":  0,
}

func TestRetryAfter(t *testing.T) {
	for lines, want := range waits {
		got, _ := RetryAfter(headerOf(lines), now)
		assert.Equal(t, want, got, lines)
	}
}

func FuzzRetryAfter(f *testing.F) {
	for lines := range waits {
		f.Add(lines)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		wait, _ := RetryAfter(headerOf(lines), now)
		assert.True(t, wait >= 0 && wait <= forever, wait)
	})
}

func sane(r limit.Reading) bool {
	sum := r.Limit + r.Remaining + float64(r.Reset) + float64(r.Window) + float64(r.Precision)
	return !math.IsNaN(sum) && !math.IsInf(sum, 0) && min(r.Limit, r.Remaining, float64(r.Reset), float64(r.Window)) >= 0
}

// fuzzHeaders fills the named headers, so that the fuzzer need not find their names.
func fuzzHeaders(f *testing.F, names ...string) {
	for _, example := range spoken {
		var values [4]string
		for i, name := range names {
			values[i] = headerOf(example.lines).Get(name)
		}
		f.Add(values[0], values[1], values[2], values[3])
	}
	f.Fuzz(func(t *testing.T, a, b, c, d string) {
		header := http.Header{}
		for i, name := range names {
			header.Set(name, []string{a, b, c, d}[i])
		}
		for _, reading := range Read(header, now, nil) {
			assert.True(t, sane(reading), "%+v", reading)
		}
	})
}

func FuzzNoryo(f *testing.F)      { fuzzHeaders(f, "Noryo-RateLimit-Limit", "Noryo-RateLimit-Remaining") }
func FuzzShopify(f *testing.F)    { fuzzHeaders(f, "X-Shopify-Shop-Api-Call-Limit") }
func FuzzStructured(f *testing.F) { fuzzHeaders(f, "RateLimit", "RateLimit-Policy") }

func FuzzDraft6(f *testing.F) {
	fuzzHeaders(f, "RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset", "RateLimit-Policy")
}

func FuzzXRateLimit(f *testing.F) {
	fuzzHeaders(f, "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Date")
}

func FuzzOpenAI(f *testing.F) {
	fuzzHeaders(f, "X-RateLimit-Limit-Requests", "X-RateLimit-Remaining-Requests", "X-RateLimit-Reset-Requests")
}

func FuzzAnthropic(f *testing.F) {
	fuzzHeaders(f, "Anthropic-RateLimit-Requests-Limit", "Anthropic-RateLimit-Requests-Remaining", "Anthropic-RateLimit-Requests-Reset", "Date")
}
