package provider

import (
	"cmp"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// HubSpot keeps a rolling window of a stated length, and a daily quota. It states no reset.
var hubSpot = provider{marks: []string{hubSpotShort.Remaining, hubSpotDaily.Remaining}, read: readHubSpot}

var (
	hubSpotShort = dialect.Fields{Limit: "X-Hubspot-Ratelimit-Max", Remaining: "X-Hubspot-Ratelimit-Remaining"}
	// The day ends at midnight in the account's time zone, which no header gives.
	hubSpotDaily = dialect.Fields{Limit: "X-Hubspot-Ratelimit-Daily", Remaining: "X-Hubspot-Ratelimit-Daily-Remaining", Window: day}
)

// hubSpotWindow is the usual length, for a response that leaves it out.
const hubSpotWindow = 10

func readHubSpot(header http.Header, clock time.Time) []limit.Reading {
	short := hubSpotShort
	milliseconds, _ := dialect.Number(first(header, "X-Hubspot-Ratelimit-Interval-Milliseconds"))
	short.Window = cmp.Or(limit.Seconds(min(milliseconds/1000, day)), hubSpotWindow)
	return append(short.Read(header, clock), hubSpotDaily.Read(header, clock)...)
}
