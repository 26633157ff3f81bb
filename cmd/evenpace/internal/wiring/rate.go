package wiring

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// secondsIn gives the length of each unit that may end a rate.
var secondsIn = map[string]float64{
	"s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1,
	"m": 60, "min": 60, "mins": 60, "minute": 60, "minutes": 60,
	"h": 3600, "hr": 3600, "hrs": 3600, "hour": 3600, "hours": 3600,
	"d": 86_400, "day": 86_400, "days": 86_400,
}

// parseRate reads "5", "5/s", "100/10s" or "1000/d" as requests a second.
func parseRate(text string) (float64, error) {
	number, span, hasSpan := strings.Cut(strings.ToLower(text), "/")
	if span = strings.TrimSpace(span); !hasSpan {
		span = "s"
	}
	units := strings.TrimRightFunc(span, unicode.IsLetter)
	// What does not parse is zero, and so makes no rate.
	count, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	length, _ := strconv.ParseFloat(cmp.Or(strings.TrimSpace(units), "1"), 64)
	if perSecond := count / (length * secondsIn[span[len(units):]]); count > 0 && perSecond > 0 && !math.IsInf(perSecond, 0) {
		return perSecond, nil
	}
	return 0, errors.New("must be a positive number of requests, as in 5/s, 100/m, 100/10s or 1000/d")
}
