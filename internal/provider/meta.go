package provider

import (
	"net/http"
	"slices"
)

// Meta's Graph API refuses with a 400 or a 403, and a numbered error.
var meta = provider{explain: explainMeta}

// The limits of an app, a user, a page, a custom rule and WhatsApp's throughput.
var metaThrottleCodes = []int{4, 17, 32, 613, 130429}

const (
	// Each of its business limits has a code in this range.
	metaFirstBusinessCode, metaLastBusinessCode = 80000, 80014
	// instagramBlocked comes with code 4, but is no limiter's refusal.
	instagramBlocked = 2207051
)

func explainMeta(r *Response) Finding {
	if r.Status != http.StatusBadRequest && r.Status != http.StatusForbidden {
		return Finding{}
	}
	problem := parse[struct {
		Error struct {
			Type    string
			Code    int
			Subcode int    `json:"error_subcode"`
			Trace   string `json:"fbtrace_id"`
		}
	}](r).Error
	switch {
	case problem.Type != "OAuthException" && problem.Trace == "":
	case problem.Subcode == instagramBlocked:
		return Finding{Cause: Strained}
	case slices.Contains(metaThrottleCodes, problem.Code), problem.Code >= metaFirstBusinessCode && problem.Code <= metaLastBusinessCode:
		return Finding{Cause: RateLimited}
	}
	return Finding{}
}
