package dialect

import (
	"cmp"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// fields is a dialect with one header for each figure.
type fields struct {
	limit, remaining, policy string
	// The first header present is used.
	resets, partitions []string
}

func (f fields) read(header http.Header, clock time.Time) []limit.Reading {
	var readings []limit.Reading
	// Stacked limiters each add a line.
	lines := header[f.remaining]
	for i, text := range lines[:min(len(lines), maxPolicies)] {
		remaining, ok := number(text)
		if !ok {
			continue
		}
		reading := limit.Reading{Name: f.limit, Remaining: remaining, Partition: line(header, i, f.partitions...)}
		var policies []policy
		if text := line(header, i, f.limit); text != "" {
			if reading.Limit, ok = number(text); !ok {
				// A list: the limit that binds, then each policy.
				if policies = readPolicies([]string{text}); len(policies) > 0 {
					reading.Limit = policies[0].quota
				}
			}
			if reading.Limit == 0 {
				continue
			}
		}
		if text := line(header, i, f.resets...); text != "" {
			seconds, precision, ok := reset(text, clock)
			if !ok {
				continue
			}
			reading.Reset, reading.Precision = limit.Seconds(seconds), limit.Seconds(precision)
		}
		if len(lines) > 1 {
			reading.Name = nameBySize(f.limit, reading.Limit)
		}
		readings = append(readings, withPolicies(reading, append(policies, readPolicies(header[f.policy])...))...)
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
