package dialect

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Fields is a dialect with one header for each figure. Names are in canonical form.
type Fields struct {
	Limit, Remaining, Policy string
	// The first header present is used.
	Resets, Partitions []string
	Unit               limit.Unit
	// Window is the length of the window, for a server that states no reset.
	Window limit.Seconds
}

// Read is a Reader.
func (f Fields) Read(header http.Header, clock time.Time) []limit.Reading {
	var readings []limit.Reading
	// Stacked limiters each add a line.
	lines := header[f.Remaining]
	for i, text := range lines[:min(len(lines), maxPolicies)] {
		// Docker Hub repeats the window after the balance, as in "76;w=21600".
		text, _, _ = strings.Cut(text, ";")
		remaining, ok := Number(text)
		if !ok {
			continue
		}
		reading := limit.Reading{Name: cmp.Or(f.Limit, f.Remaining), Unit: f.Unit, Remaining: remaining, Partition: line(header, i, f.Partitions...)}
		var policies []policy
		window := f.Window
		if text := line(header, i, f.Limit); text != "" {
			if reading.Limit, ok = Number(text); !ok {
				// A list: the limit that binds, then each policy.
				if policies = readPolicies([]string{text}); len(policies) > 0 {
					reading.Limit, window = policies[0].quota, policies[0].window
				}
			}
			if reading.Limit == 0 {
				continue
			}
		}
		if text := line(header, i, f.Resets...); text != "" {
			if !setReset(&reading, text, clock) {
				continue
			}
		} else if window > 0 {
			reading = WithinWindow(reading, window)
		}
		if len(lines) > 1 {
			reading.Name = nameBySize(reading.Name, reading.Limit)
		}
		readings = append(readings, withPolicies(reading, append(policies, readPolicies(header[f.Policy])...))...)
	}
	return readings
}

func line(header http.Header, index int, names ...string) (text string) {
	for _, name := range names {
		if values := header[name]; index < len(values) {
			text = cmp.Or(text, values[index])
		}
	}
	return text
}
