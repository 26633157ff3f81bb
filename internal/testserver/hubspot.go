package testserver

import (
	"net/http"
	"time"
)

// NewHubSpot states a short window and a daily quota, and the reset of neither.
func NewHubSpot(window Window, daily int, options Options) *Server {
	day := Window{Limit: daily, Length: 24 * time.Hour}
	claims := []claim{one("TEN_SECONDLY_ROLLING", "", window), one("DAILY", "", day)}
	return newServer(api{
		newLimiter: window.start,
		claims:     func(*incoming) []claim { return claims },
		refuse: func(d decision) *reply {
			return jsonReply(http.StatusTooManyRequests,
				`{"status":"error","message":"You have reached your limit.","errorType":"RATE_LIMIT","policyName":"`+d.name+`"}`)
		},
		announce: func(_ *http.Request, answer *reply, d decision) {
			const prefix = "X-Hubspot-Ratelimit-"
			answer.set(prefix+"Max", d.each[0].limit).set(prefix+"Remaining", d.each[0].remaining).
				set(prefix+"Interval-Milliseconds", int(window.Length.Milliseconds())).
				set(prefix+"Daily", daily).set(prefix+"Daily-Remaining", d.each[1].remaining)
		},
	}, options)
}
