package testserver

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"time"
)

// GitHubLimits are the figures of NewFullGitHub. A zero field takes the published one.
type GitHubLimits struct {
	// Core and Search are kept for each user.
	Core, Search Window // 5,000 an hour, and 30 a minute
	// The secondary limits. Passing one brings a ban.
	Open      OpenCap // 100
	Points    Window  // 900 a minute for an endpoint, where a read is 1 and a write 5
	Creations Window  // 80 a minute, beside 500 an hour
	Ban       Ban     // a minute
	// Terse leaves Retry-After out of a ban's 403.
	Terse bool
	// Signed sends a request id, as GitHub does and servers that only borrow its headers do not.
	Signed bool
	// BannedUntil starts the server with every user under a ban.
	BannedUntil time.Duration
}

// NewFullGitHub imitates GitHub's REST API with its secondary limits. The user
// is the token up to its first dot, so that one user can have many tokens.
func NewFullGitHub(limits GitHubLimits, options Options) *Server {
	l := limits.orPublished()
	started := time.Now()
	return newServer(api{
		newLimiter: l.Core.start,
		account:    tokenOwner,
		claims:     l.claims,
		refuse:     l.refuse,
		succeed:    gitHubSucceed,
		announce: func(r *http.Request, answer *reply, d decision) {
			primary := d.each[0]
			answer.set("X-Ratelimit-Limit", primary.limit).set("X-Ratelimit-Remaining", primary.remaining).
				set("X-Ratelimit-Used", primary.limit-primary.remaining).set("X-Ratelimit-Reset", unixAfter(d.now.Add(primary.reset))).
				say("X-Ratelimit-Resource", primary.name)
			if l.Signed {
				answer.say("X-Github-Request-Id", "C0DE:1")
			}
			compress(r, answer)
		},
		bannedUntil: started.Add(l.BannedUntil),
	}, options)
}

func (l GitHubLimits) orPublished() GitHubLimits {
	l.Core = cmp.Or(l.Core, Window{Limit: 5000, Length: time.Hour, Kind: Anchored})
	l.Search = cmp.Or(l.Search, Window{Limit: 30, Length: time.Minute, Kind: Anchored})
	l.Open = cmp.Or(l.Open, 100)
	// GitHub does not say how these two count, so they count in the strictest way.
	l.Points = cmp.Or(l.Points, Window{Limit: 900, Length: time.Minute, Kind: Sliding})
	l.Creations = cmp.Or(l.Creations, Window{Limit: 80, Length: time.Minute, Kind: Sliding})
	l.Ban = cmp.Or(l.Ban, Ban{For: time.Minute})
	return l
}

func tokenOwner(r *http.Request) string {
	credential := cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
	owner, _, _ := strings.Cut(credential[strings.LastIndex(credential, " ")+1:], ".")
	return owner
}

func (l GitHubLimits) claims(call *incoming) []claim {
	user, path := call.Account, call.request.URL.Path
	claims := append(make([]claim, 0, 5),
		one("core", user, l.Core), one("open", user, l.Open), one("points", user+" "+call.Method+gitHubEndpoint(path), l.Points))
	if strings.HasPrefix(path, "/search/") {
		claims[0] = one("search", user, l.Search)
	}
	if !isRead(call.request) {
		claims[2].cost = 5
	}
	if call.Method == http.MethodPost {
		claims = append(claims, one("creations", user, l.Creations), one("hourly creations", user, Window{Limit: 500, Length: time.Hour, Kind: Sliding}))
	}
	for i := 1; i < len(claims); i++ {
		claims[i].ban = l.Ban
	}
	return claims
}

// gitHubEndpoint drops the names and numbers from a path.
func gitHubEndpoint(path string) string {
	segments := strings.Split(path, "/")
	names := 0
	for i, segment := range segments {
		switch {
		case names > 0:
			names, segments[i] = names-1, ""
		case strings.Trim(segment, "0123456789") == "":
			segments[i] = ""
		case i == 1 && segment == "repos":
			names = 2
		case i == 1 && (segment == "users" || segment == "orgs"):
			names = 1
		}
	}
	return strings.Join(segments, "/")
}

func (l GitHubLimits) refuse(d decision) *reply {
	const docs = "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api"
	if !d.banned {
		return jsonReply(http.StatusForbidden, `{"message":"API rate limit exceeded for user ID 1.","documentation_url":"`+docs+`"}`)
	}
	answer := jsonReply(http.StatusForbidden, `{"message":"You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",`+
		`"documentation_url":"`+docs+`#about-secondary-rate-limits"}`)
	if !l.Terse {
		answer.set("Retry-After", wholeSeconds(d.wait))
	}
	return answer
}

// gitHubSucceed answers with a list where the path ends in a collection.
func gitHubSucceed(call *incoming, answer *reply) {
	path := call.request.URL.Path
	switch {
	case call.Method == http.MethodPost:
		answer.status = http.StatusCreated
	case !isRead(call.request):
	case strings.HasPrefix(path, "/search/"):
		answer.body = `{"total_count":0,"incomplete_results":false,"items":[]}`
	case path == "/user" || strings.HasSuffix(gitHubEndpoint(path), "/"):
		answer.body = `{"id":1}`
	default:
		answer.body = "[]"
	}
}

// compress zips a refusal if the request allows it.
func compress(r *http.Request, answer *reply) {
	if answer.status < http.StatusBadRequest || !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		return
	}
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, answer.body)
	_ = z.Close()
	answer.say("Content-Encoding", "gzip").body = zipped.String()
}
