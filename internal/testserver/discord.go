package testserver

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// NewDiscord keeps a window for each bot and channel, all under one bucket's
// name, and a global one for each bot. Paths are /api/v10/channels/{id}/messages.
func NewDiscord(channel, global Window, options Options) *Server {
	return newServer(api{
		newLimiter: global.start,
		account:    tokenOwner,
		claims: func(call *incoming) []claim {
			_, rest, _ := strings.Cut(call.request.URL.Path, "/channels/")
			id, _, _ := strings.Cut(rest, "/")
			return []claim{one("user", call.Account+" "+id, channel), one("global", call.Account, global)}
		},
		refuse: func(d decision) *reply {
			body := fmt.Sprintf(`{"message":"You are being rate limited.","retry_after":%s,"global":%t}`, fractional(d.wait), d.name == "global")
			return jsonReply(http.StatusTooManyRequests, body).set("Retry-After", wholeSeconds(d.wait)).say("X-Ratelimit-Scope", d.name)
		},
		announce: func(_ *http.Request, answer *reply, d decision) {
			if d.name == "global" {
				answer.say("X-Ratelimit-Global", "true")
				return
			}
			answer.set("X-Ratelimit-Limit", d.limit).set("X-Ratelimit-Remaining", d.remaining).say("X-Ratelimit-Bucket", "41f9cd5d28af77da").
				say("X-Ratelimit-Reset", fractional(d.now.Add(d.reset).Sub(time.Unix(0, 0)))).say("X-Ratelimit-Reset-After", fractional(d.reset))
		},
	}, options)
}

// fractional writes seconds, rounded up to a millisecond.
func fractional(d time.Duration) string {
	return strconv.FormatFloat((d + time.Millisecond - 1).Truncate(time.Millisecond).Seconds(), 'f', 3, 64)
}
