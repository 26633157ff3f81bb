package provider

import (
	"math"
	"net/http"
	"slices"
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
	"Okta and X": {date + "X-Rate-Limit-Limit: 600\nX-Rate-Limit-Remaining: 598\nX-Rate-Limit-Reset: 1800000060", []figures{{600, 598, 60, 0, ""}}},
	"Kong, older": {
		"Date: Fri, 15 Jan 2027 08:10:20 GMT\nX-RateLimit-Limit-Minute: 10\nX-RateLimit-Remaining-Minute: 9\nX-RateLimit-Limit-Hour: 100\nX-RateLimit-Remaining-Hour: 50",
		[]figures{{10, 9, 40, 60, ""}, {100, 50, 2980, 3600, ""}},
	},
	"HubSpot": {
		"X-HubSpot-RateLimit-Max: 190\nX-HubSpot-RateLimit-Remaining: 7\nX-HubSpot-RateLimit-Interval-Milliseconds: 5000\n" +
			"X-HubSpot-RateLimit-Daily: 250000\nX-HubSpot-RateLimit-Daily-Remaining: 900",
		[]figures{{190, 7, 5, 5, ""}, {250000, 900, day, day, ""}},
	},
	"Xero":                {"X-MinLimit-Remaining: 59\nX-DayLimit-Remaining: 4000", []figures{{0, 59, 60, 60, ""}, {0, 4000, day, day, ""}}},
	"Strava":              {date + "X-RateLimit-Limit: 200,2000\nX-RateLimit-Usage: 212,431", []figures{{200, 0, 900, 900, ""}, {2000, 1569, 16 * hour, day, ""}}},
	"Docker Hub":          {"ratelimit-limit: 100;w=21600\nratelimit-remaining: 76;w=21600", []figures{{100, 76, 21600, 21600, ""}}},
	"Jira":                {date + "X-RateLimit-Limit: 100\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 2027-01-15T08:02Z", []figures{{100, 0, 180, 0, ""}}},
	"Jira, r over q":      {"RateLimit: \"burst\";r=150;t=1\nRateLimit-Policy: \"burst\";q=100;w=1", []figures{{0, 150, 1, 1, ""}}},
	"Azure":               {"x-ratelimit-remaining-requests: 9\nx-ratelimit-remaining-tokens: 900", []figures{{0, 9, 10, 10, ""}, {0, 900, 60, 60, ""}}},
	"Azure, a reset of 0": {"x-ratelimit-limit-tokens: 1000\nx-ratelimit-remaining-tokens: 90\nx-ratelimit-reset-tokens: 0", []figures{{1000, 90, 0, 0, ""}}},
	"X's date":            {"Date: Fri, 15 Jan 2027 08:00:00 UTC\nX-Rate-Limit-Limit: 75\nX-Rate-Limit-Remaining: 0\nX-Rate-Limit-Reset: 1800000240", []figures{{75, 0, 240, 0, ""}}},
	"Amazon, no rate":     {"x-amzn-RateLimit-Limit: 0", nil},
	"Azure, -1":           {"x-ratelimit-limit-tokens: -1\nx-ratelimit-remaining-tokens: -1\nx-ratelimit-reset-tokens: 0", nil},
	"an unknown unit":     {"RateLimit: \"up\";r=1;t=4\nRateLimit-Policy: \"up\";q=2;w=5;qu=\"furlongs\"", nil},
	"cached":              {"Age: 5\nX-Shopify-Shop-Api-Call-Limit: 32/40", nil},
	"negative":            {"Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: -1", nil},
	"over its limit":      {"Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: 61", nil},
	"not a number":        {"X-RateLimit-Limit: NaN\nX-RateLimit-Remaining: 1e9\nX-RateLimit-Reset: soon", nil},
	"malformed":           {`RateLimit: "name;r=`, nil},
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

func TestReadingsCarryWhatThePacerNeedsForCosts(t *testing.T) {
	anthropic := func(name, size, left string) string {
		prefix := "\nanthropic-ratelimit-" + name
		return prefix + "-limit: " + size + prefix + "-remaining: " + left + prefix + "-reset: 2027-01-15T08:00:30Z"
	}
	bucket := func(name string, unit limit.Unit, size, left float64) limit.Reading {
		return limit.Reading{
			Name: "Anthropic-Ratelimit-" + name + "-Limit", Unit: unit, Limit: size, Remaining: left, Rounding: 1000, Refills: true, Rate: size / 60,
			Reset: 30, Precision: 2, ResetAt: 1_800_000_030, Date: 1_800_000_000,
		}
	}
	for lines, want := range map[string][]limit.Reading{
		date + anthropic("input-tokens", "30000", "12000") + anthropic("output-tokens", "7500", "8000") + anthropic("tokens", "7500", "7000"): {
			bucket("Input-Tokens", limit.InputTokens, 30000, 12000), bucket("Output-Tokens", limit.OutputTokens, 7500, 7500),
		},
		date + anthropic("input-tokens", "30000", "12000") + anthropic("output-tokens", "8000", "8000") + anthropic("tokens", "38000", "20000"): {
			bucket("Input-Tokens", limit.InputTokens, 30000, 12000), bucket("Output-Tokens", limit.OutputTokens, 8000, 8000),
		},
		// A workspace's own limit
		date + anthropic("input-tokens", "30000", "29000") + anthropic("tokens", "6000", "1000"): {
			bucket("Input-Tokens", limit.InputTokens, 30000, 29000), bucket("Tokens", limit.AllTokens, 6000, 1000),
		},
		"x-amzn-RateLimit-Limit: 0.0055":        {{Name: "amazon", PerEndpoint: true, PolicyOnly: true, Refills: true, Rate: 0.0055}},
		date + anthropic("tokens", "6000", "0"): {bucket("Tokens", limit.AllTokens, 6000, 0)},
		"x-ratelimit-limit-tokens: 15000000000\nx-ratelimit-remaining-tokens: 900\nx-ratelimit-reset-tokens: 59s": {
			{Name: "X-Ratelimit-Limit-Tokens", Unit: limit.AllTokens, Limit: 15e9, Remaining: 900, Reset: 59, Precision: 1, Refills: true},
		},
		"RateLimit: \"up\";r=1;t=4\nRateLimit-Policy: \"up\";q=2;w=5;qu=\"content-bytes\", \"open\";q=8;qu=\"concurrent-requests\"": {
			{Name: "policy up", Unit: limit.Bytes, Limit: 2, Remaining: 1, Reset: 4, Precision: 1, Window: 5},
			{Name: "policy open", Unit: limit.OpenRequests, Limit: 8, PolicyOnly: true},
		},
		// With no Date, the reset is measured on our clock.
		"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 1800003610": {{Name: "X-Ratelimit-Limit", Remaining: 1, Reset: 10, Precision: 2, ResetAt: 1_800_003_610}},
	} {
		assert.Equal(t, want, Read(headerOf(lines), now, nil), lines)
	}
}

const forever = 100 * 365 * 24 * time.Hour

var waits = map[string]time.Duration{
	"Retry-After: 2":                                     2 * time.Second,
	"Retry-After: 2.5":                                   2500 * time.Millisecond,
	"Retry-After: 1\nRetry-After: 3":                     3 * time.Second,
	"Retry-After: 1\nRetry-After-Ms: 250":                250 * time.Millisecond,
	"Retry-After: 9223372036854775807":                   forever,
	"X-Amz-Retry-After: 1500":                            1500 * time.Millisecond,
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
	figures := []float64{r.Limit, r.Remaining, r.Rate, r.ResetAt, float64(r.Reset), float64(r.Window), float64(r.Precision)}
	return !slices.ContainsFunc(figures, func(figure float64) bool { return !(figure >= 0) || math.IsInf(figure, 0) })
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

func FuzzHubSpot(f *testing.F) {
	fuzzHeaders(f, "X-HubSpot-RateLimit-Max", "X-HubSpot-RateLimit-Remaining", "X-HubSpot-RateLimit-Interval-Milliseconds")
}

func FuzzStrava(f *testing.F) { fuzzHeaders(f, "X-RateLimit-Limit", "X-RateLimit-Usage", "Date") }
