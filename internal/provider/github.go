package provider

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// GitHub keeps an hourly window for each token and resource, in the general
// X-RateLimit dialect. Above those are secondary limits, which no header
// states. It refuses with a 403 or a 429, or, over GraphQL, with a 200.
var gitHub = provider{explain: explainGitHub}

// gitHubSecondaryWait is what GitHub asks for when a secondary limit names no time.
const gitHubSecondaryWait = time.Minute

var (
	gitHubPrimaryMessages   = []string{"api rate limit exceeded", "api rate limit already exceeded", "rate limit exceeded"}
	gitHubSecondaryMessages = []string{"you have exceeded a secondary rate limit", "secondary rate limit", "you have triggered an abuse detection"}
)

func explainGitHub(r *Response) Finding {
	primary, secondary := gitHubGraphQLRefusal(r)
	if r.Status == http.StatusForbidden || r.Status == http.StatusTooManyRequests {
		body := parse[struct {
			Message string
			Manual  string `json:"documentation_url"`
		}](r)
		primary = primary || r.Header["X-Ratelimit-Remaining"] != nil && beginsWithAny(body.Message, gitHubPrimaryMessages)
		secondary = secondary || beginsWithAny(body.Message, gitHubSecondaryMessages) || strings.HasSuffix(body.Manual, "secondary-rate-limits") ||
			r.Header["X-Github-Request-Id"] != nil && r.Timed && !r.Exhausted
	}
	switch {
	case secondary && !r.Exhausted:
		return Finding{Cause: RateLimited, BindsScope: true, RetryAfter: gitHubSecondaryWait}
	case primary, secondary:
		// A spent quota binds its own resource alone, which its reading says.
		return Finding{Cause: RateLimited, BindsScope: secondary}
	}
	return Finding{}
}

// gitHubGraphQLRefusal does not go by a balance of zero alone: a mutation may
// spend the last point, be applied, and then time out with no data.
func gitHubGraphQLRefusal(r *Response) (primary, secondary bool) {
	answer, counted := r.graphQLAnswer(), r.Header["X-Ratelimit-Remaining"] != nil
	refused := answer.turnedAway(func(e graphQLError) bool {
		return e.Type == "RATE_LIMITED" || e.Type == "RATE_LIMIT" || beginsWithAny(e.Message, gitHubSecondaryMessages) ||
			r.Exhausted && beginsWithAny(e.Message, gitHubPrimaryMessages) || counted && r.Timed && r.Status == http.StatusOK
	})
	return refused, refused && !r.Exhausted && (counted || r.Timed)
}

func beginsWithAny(message string, beginnings []string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(beginnings, func(beginning string) bool { return strings.HasPrefix(message, beginning) })
}
