package provider

import (
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Noryo keeps a token bucket for each key, and errors carry a code.
var noryo = provider{marks: []string{noryoLimit}, read: readNoryo, explain: explainNoryo, division: &Division{ByCredential: true, WholeHost: true}}

const noryoLimit = "Noryo-Ratelimit-Limit"

// NoryoSandbox is the bucket that Noryo publishes: 60 at once, and 5 a second.
var NoryoSandbox = limit.Reading{Name: "noryo", Limit: 60, Window: 12, Refills: true, Rate: 5}

func readNoryo(header http.Header, _ time.Time) []limit.Reading {
	size, sized := dialect.Number(first(header, noryoLimit))
	remaining, counted := dialect.Number(first(header, "Noryo-Ratelimit-Remaining"))
	if !sized || !counted {
		return nil
	}
	reading := NoryoSandbox
	if size != reading.Limit {
		// Production's rates are not published.
		reading.Limit, reading.Window, reading.Rate = size, 0, 0
	}
	reading.Remaining = remaining
	return []limit.Reading{reading}
}

func explainNoryo(r *Response) Finding {
	switch r.Status {
	case http.StatusTooManyRequests:
		// A 429 without the headers is not the limiter's, and says nothing of the key.
		if r.Header[noryoLimit] != nil {
			return Finding{Cause: RateLimited, BindsScope: true}
		}
	case http.StatusForbidden:
		if parse[struct{ Code string }](r).Code == "account_inactive" {
			return Finding{Cause: AccountStopped}
		}
	case http.StatusBadRequest:
		if code := parse[struct{ Code string }](r).Code; code == "invalid_json" || code == "invalid_idempotency_key" {
			return Finding{Cause: Uncounted}
		}
	}
	return Finding{}
}
