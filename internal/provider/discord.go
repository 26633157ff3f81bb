package provider

import (
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Discord keeps a window for each bucket and channel, in the general
// X-RateLimit dialect, and above those a global limit for each token.
var discord = provider{explain: explainDiscord, divide: divideDiscord}

var discordDivision = &Division{
	ByCredential: true, Subject: discordSubject, WholeHost: true, FirstAlone: true, Account: limit.PublishedRule{Calls: 50, Per: 1},
}

// divideDiscord needs both headers, since other servers name a bucket too.
func divideDiscord(header http.Header) *Division {
	if header["X-Ratelimit-Bucket"] != nil && header["X-Ratelimit-Reset-After"] != nil {
		return discordDivision
	}
	return nil
}

// discordSubject returns the channel, guild or webhook that a path is about,
// which the bucket's name leaves out. A webhook's token, which follows, is secret.
func discordSubject(path string) string {
	previous := ""
	for segment := range strings.SplitSeq(path, "/") {
		if previous == "channels" || previous == "guilds" || previous == "webhooks" {
			return segment
		}
		previous = segment
	}
	return ""
}

func explainDiscord(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	body := parse[struct {
		Global     *bool
		RetryAfter float64 `json:"retry_after"`
	}](r)
	scope := first(r.Header, "X-Ratelimit-Scope")
	global := scope == "global" || strings.EqualFold(first(r.Header, "X-Ratelimit-Global"), "true") || body.Global != nil && *body.Global
	if !global && body.Global == nil {
		return Finding{}
	}
	return Finding{Cause: RateLimited, BindsScope: global, RetryAfter: dialect.Duration(max(0, body.RetryAfter))}
}
