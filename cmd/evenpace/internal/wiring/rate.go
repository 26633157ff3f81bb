package wiring

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// secondsIn gives the length of each unit that may follow a rate.
var secondsIn = map[string]float64{
	"s": 1, "sec": 1, "second": 1,
	"m": 60, "min": 60, "minute": 60,
	"h": 3600, "hr": 3600, "hour": 3600,
}

// parseRate reads "5", "5/s", "100/m" or "3600/h" as requests a second.
func parseRate(text string) (float64, error) {
	number, unit, hasUnit := strings.Cut(text, "/")
	seconds := 1.0
	if hasUnit {
		seconds = secondsIn[strings.ToLower(strings.TrimSpace(unit))]
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if perSecond := count / seconds; err == nil && perSecond > 0 && !math.IsInf(perSecond, 0) {
		return perSecond, nil
	}
	return 0, errors.New("must be a positive number of requests, as in 5/s, 100/m or 2000/h")
}
