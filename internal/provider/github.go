package provider

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// GitHub keeps an hourly window for each token and resource, in the general
// X-RateLimit dialect. Above those are secondary limits, which no header
// states. It refuses with a 403 or a 429, or, over GraphQL, with a 200.
var gitHub = provider{explain: explainGitHub, divide: divideGitHub}

const gitHubHost = "api.github.com"

// Other servers borrow GitHub's headers without its secondary limits. So those
// apply as the evidence grows, and the severe ones, on writes, only to GitHub itself.
var (
	// gitHubStyle is a server that names a resource.
	gitHubStyle = &Division{ByCredential: true, Rotates: true, FirstAlone: true}
	// gitHubCore is one that has named "core".
	gitHubCore = &Division{
		ByCredential: true, Rotates: true, FirstAlone: true, WholeHost: true, MaxOpen: gitHubOpen, rank: 1,
		Route: func(req *http.Request, size Size) (string, limit.PublishedRule) {
			if !gitHubReads(req) {
				return "", limit.PublishedRule{}
			}
			return gitHubRoute(req, size)
		},
	}
	// gitHubInFull is one with GitHub's host name or request id, or that has enforced a secondary limit.
	gitHubInFull = &Division{ByCredential: true, Rotates: true, FirstAlone: true, WholeHost: true, MaxOpen: gitHubOpen, Route: gitHubRoute, rank: 2}
)

// The published secondary limits. An endpoint has 900 points a minute, of which
// a read takes 1 and a write 5. Each leaves a request or two over,
// for the first of a token that turns out to be the same user's.
var (
	gitHubOpen      = 100 - 2
	gitHubRead      = limit.PublishedRule{Calls: 900 - 2, Per: minute}
	gitHubWrite     = limit.PublishedRule{Calls: 900/5 - 1, Per: minute}
	gitHubCreations = limit.PublishedRule{Calls: 80 - 1, Per: minute, LongCalls: 500 - 2, LongPer: hour}
)

func divideGitHub(header http.Header) *Division {
	switch resource := first(header, "X-Ratelimit-Resource"); {
	case resource == "":
		return nil
	case header["X-Github-Request-Id"] != nil:
		return gitHubInFull
	case resource == "core":
		return gitHubCore
	}
	return gitHubStyle
}

// countGitHubPoints marks the one resource whose headers do not count requests.
func countGitHubPoints(readings []limit.Reading) {
	for i := range readings {
		if readings[i].Partition == "graphql" {
			readings[i].Unit = limit.Points
		}
	}
}

func gitHubReads(req *http.Request) bool {
	return req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions
}

func gitHubRoute(req *http.Request, size Size) (string, limit.PublishedRule) {
	switch {
	case strings.HasSuffix(req.URL.Path, "/graphql") && !size.Mutation:
		return "", limit.PublishedRule{}
	case req.Method == http.MethodPost:
		return "creations", gitHubCreations
	case gitHubReads(req):
		return "reads " + gitHubEndpoint(req.URL.Path), gitHubRead
	}
	return req.Method + " " + gitHubEndpoint(req.URL.Path), gitHubWrite
}

// gitHubEndpoint is a hash of a path without its names and ids, so that
// /repos/a/b/issues/1 and /repos/c/d/issues/2 are the same. A segment that may
// be a name counts as one: endpoints that share a limit by mistake are only slower.
func gitHubEndpoint(path string) string {
	rest := strings.TrimPrefix(strings.TrimPrefix(path, "/api/v3"), "/")
	next := func() (segment string) { segment, rest, _ = strings.Cut(rest, "/"); return segment }
	endpoint := next()
	switch endpoint {
	case "repos":
		next()
		next()
	case "user", "search":
	default:
		next()
	}
	endpoint += "/" + next()
	// What follows a number is a part of that item, as in /issues/1/comments.
	if id := next(); id != "" {
		numbered := strings.Trim(id, "0123456789") == "" && !strings.HasSuffix(endpoint, "/contents")
		if endpoint += "/#/"; numbered {
			endpoint += next()
		}
	}
	return secret.Hash(endpoint)[:8]
}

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
		return Finding{Cause: RateLimited, BindsScope: true, RetryAfter: gitHubSecondaryWait, Division: gitHubInFull}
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
