package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Xero states what is left of a minute's and a day's calls, for each tenant, and nothing else.
var xero = provider{marks: []string{xeroMinute.Remaining, xeroDay.Remaining}, read: readXero, explain: explainXero}

var (
	xeroMinute = dialect.Fields{Remaining: "X-Minlimit-Remaining", Window: minute}
	xeroDay    = dialect.Fields{Remaining: "X-Daylimit-Remaining", Window: day}
)

func readXero(header http.Header, clock time.Time) []limit.Reading {
	return append(xeroMinute.Read(header, clock), xeroDay.Read(header, clock)...)
}

func explainXero(r *Response) Finding {
	if r.Status == http.StatusTooManyRequests && strings.EqualFold(first(r.Header, "X-Rate-Limit-Problem"), "concurrent") {
		return Finding{Cause: TooManyOpen}
	}
	return Finding{}
}
