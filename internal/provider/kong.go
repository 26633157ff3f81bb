package provider

import (
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Kong's older headers state a limit for each unit of the calendar, with no reset.
var kong = provider{
	marks: []string{kongWindows[0].Remaining, kongWindows[1].Remaining, kongWindows[2].Remaining, kongWindows[3].Remaining},
	read:  readKong,
}

var kongWindows = []dialect.Fields{kongFields("Second", 1), kongFields("Minute", minute), kongFields("Hour", hour), kongFields("Day", day)}

func kongFields(unit string, length limit.Seconds) dialect.Fields {
	return dialect.Fields{Limit: "X-Ratelimit-Limit-" + unit, Remaining: "X-Ratelimit-Remaining-" + unit, Window: length}
}

func readKong(header http.Header, clock time.Time) (readings []limit.Reading) {
	for _, window := range kongWindows {
		for _, reading := range window.Read(header, clock) {
			readings = append(readings, dialect.InCalendarWindow(reading, window.Window, clock))
		}
	}
	return readings
}
