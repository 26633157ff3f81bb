package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Strava states two limits and their use, as in "200,2000" and "12,431": for
// the quarter hour and for the day, both by the UTC clock.
var strava = provider{marks: []string{stravaUsage}, read: readStrava}

const stravaUsage = "X-Ratelimit-Usage"

func readStrava(header http.Header, clock time.Time) (readings []limit.Reading) {
	sizes, uses := strings.SplitN(first(header, "X-Ratelimit-Limit"), ",", 3), strings.SplitN(first(header, stravaUsage), ",", 3)
	if len(sizes) != 2 || len(uses) != 2 {
		return nil
	}
	for i, window := range []struct {
		name   string
		length limit.Seconds
	}{{"strava quarter hour", 15 * minute}, {"strava day", day}} {
		size, sized := dialect.Number(sizes[i])
		used, counted := dialect.Number(uses[i])
		if sized && counted && size > 0 {
			// Refused calls are counted too, so use can pass the limit.
			reading := limit.Reading{Name: window.name, Limit: size, Remaining: max(0, size-used)}
			readings = append(readings, dialect.InCalendarWindow(reading, window.length, clock))
		}
	}
	return readings
}
