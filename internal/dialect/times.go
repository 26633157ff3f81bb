package dialect

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// Numbers above these are dates, in Unix seconds and milliseconds.
	unixSecondsFrom, unixMillisecondsFrom = 1e8, 1e11
	// forever stands for any longer wait, so that sums cannot overflow.
	forever = 100 * 365 * 24 * time.Hour
	// finePrecision is the error allowed to a reset with a fraction.
	finePrecision = 0.01
)

// number reads a plain decimal. One too large for a float is +Inf.
func number(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	if text == "" || strings.Trim(text, "0123456789.") != "" || strings.ContainsAny(text, "eE_") {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil || errors.Is(err, strconv.ErrRange)
}

// Duration converts seconds, rounding up.
func Duration(seconds float64) time.Duration {
	return time.Duration(math.Ceil(min(seconds, forever.Seconds()) * 1e9))
}

// RetryAfter returns the longest wait that the headers ask for. A date is
// measured against the server's own clock.
func RetryAfter(header http.Header, now time.Time) (wait time.Duration, stated bool) {
	if milliseconds, ok := number(header.Get("Retry-After-Ms")); ok {
		wait, stated = Duration(milliseconds/1000), true
	}
	precise := stated
	for _, text := range header.Values("Retry-After") {
		seconds, ok := number(text)
		if date, isDate := parseDate(text); isDate {
			seconds, ok = date.Sub(serverClock(header, now)).Seconds(), true
		}
		if ok && !precise {
			wait = max(wait, Duration(max(0, seconds)))
		}
		stated = stated || ok
	}
	return wait, stated
}

func parseDate(text string) (time.Time, bool) {
	for _, layout := range []string{http.TimeFormat, time.RFC850, time.ANSIC, time.RFC1123, time.RFC1123Z, time.RFC3339} {
		if date, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// reset reads seconds from now, a Unix time, a duration or a date.
func reset(text string, clock time.Time) (seconds, precision float64, ok bool) {
	precision = 1
	if strings.Contains(text, ".") || strings.HasSuffix(text, "ms") {
		precision = finePrecision
	}
	clockSeconds := float64(clock.UnixMilli()) / 1000
	if value, ok := number(text); ok {
		switch {
		case value < unixSecondsFrom:
			return value, precision, true
		case value >= unixMillisecondsFrom:
			value, precision = value/1000, finePrecision
		}
		seconds = value - clockSeconds
	} else if duration, err := time.ParseDuration(text); err == nil {
		return duration.Seconds(), precision, duration >= 0
	} else if date, ok := parseDate(text); ok {
		seconds = date.Sub(clock).Seconds()
	} else {
		return 0, 0, false
	}
	// Date is whole seconds, which adds one to the error.
	precision++
	return max(0, min(seconds, forever.Seconds())), precision, seconds >= -precision
}
