package dialect

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// Numbers above these are dates, in Unix seconds and milliseconds.
	unixSecondsFrom, unixMillisecondsFrom = 1e8, 1e11
	// forever stands for any longer wait, so that sums cannot overflow.
	forever = 100 * 365 * 24 * time.Hour
	// finePrecision is the error allowed to a reset with a fraction.
	finePrecision = 0.01
	// slowestAnswer is how long before its response's Date a reset may be. A
	// slow answer states the window in which its request came.
	slowestAnswer limit.Seconds = 600
	// isoMinutes is a date with no seconds, as Jira writes one.
	isoMinutes = "2006-01-02T15:04Z07:00"
)

// Number reads a plain decimal. One too large for a float is +Inf.
func Number(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	if text == "" || strings.Trim(text, "0123456789.") != "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil || errors.Is(err, strconv.ErrRange)
}

// Duration converts seconds, rounding up.
func Duration(seconds float64) time.Duration {
	return time.Duration(math.Ceil(min(seconds, forever.Seconds()) * 1e9))
}

// RetryAfter returns the longest wait that Retry-After asks for. A date is
// measured against the server's own clock.
func RetryAfter(header http.Header, now time.Time) (wait time.Duration, stated bool) {
	for _, text := range header.Values("Retry-After") {
		seconds, ok := Number(text)
		if date, isDate := parseDate(text); isDate {
			clock, _ := serverClock(header, now)
			seconds, ok = date.Sub(clock).Seconds(), true
		}
		if ok {
			wait = max(wait, Duration(max(0, seconds)))
		}
		stated = stated || ok
	}
	return wait, stated
}

func parseDate(text string) (time.Time, bool) {
	for _, layout := range []string{http.TimeFormat, time.RFC850, time.ANSIC, time.RFC1123, time.RFC1123Z, time.RFC3339, isoMinutes} {
		if date, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

func unixSeconds(moment time.Time) float64 { return float64(moment.UnixMilli()) / 1000 }

// setReset reads seconds from now, a Unix time, a duration or a date.
func setReset(reading *limit.Reading, text string, clock time.Time) (ok bool) {
	reading.Precision = 1
	if strings.Contains(text, ".") || strings.HasSuffix(text, "ms") {
		reading.Precision = finePrecision
	}
	if value, ok := Number(text); ok {
		switch {
		case value < unixSecondsFrom:
			reading.Reset = limit.Seconds(value)
			return true
		case value >= unixMillisecondsFrom:
			value, reading.Precision = value/1000, finePrecision
		}
		return setResetAt(reading, value, clock)
	}
	if duration, err := time.ParseDuration(text); err == nil {
		reading.Reset = limit.SecondsOf(duration)
		return duration >= 0
	}
	if date, err := time.Parse(isoMinutes, text); err == nil {
		// The seconds were dropped, so the reset is somewhere in that minute.
		reading.Precision = limit.SecondsOf(time.Minute)
		return setResetAt(reading, unixSeconds(date.Add(time.Minute)), clock)
	}
	date, ok := parseDate(text)
	return ok && setResetAt(reading, unixSeconds(date), clock)
}

func setResetAt(reading *limit.Reading, moment float64, clock time.Time) (ok bool) {
	seconds := min(moment-unixSeconds(clock), forever.Seconds())
	reading.Reset, reading.ResetAt = limit.Seconds(max(0, seconds)), unixSeconds(clock)+seconds
	// Date is whole seconds, which adds one to the error.
	reading.Precision++
	return limit.Seconds(seconds) >= -reading.Precision-slowestAnswer
}

// WithinWindow completes a reading from a server that states no reset, and
// whose window has that length: it renews within that time, we know not when.
func WithinWindow(reading limit.Reading, length limit.Seconds) limit.Reading {
	reading.Window, reading.Reset, reading.Precision = length, length, length
	return reading
}

// InCalendarWindow completes a reading from a server whose windows of that
// length start on the UTC clock's whole minute, hour or day.
func InCalendarWindow(reading limit.Reading, length limit.Seconds, clock time.Time) limit.Reading {
	reading.Window, reading.Precision = length, 0
	setResetAt(&reading, (math.Floor(unixSeconds(clock)/float64(length))+1)*float64(length), clock)
	return reading
}
