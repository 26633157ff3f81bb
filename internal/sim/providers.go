package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Providers are the APIs whose refusals, limits or costs need to be understood:
// the scenarios that the documentation reports, all with no options.
func Providers() []Scenario {
	return []Scenario{
		shopify(perSecond(50, 1000), 0, 2000, 32).Target("Shopify GraphQL, 2,000 mutations", 1.10, 0.04),
		styled(testserver.Google, perSecond(10, 10), 2000, 32).Target("Google's 403 at 10 a second", 1.10, 0.03),
		styled(testserver.AWS, perSecond(10, 10), 2000, 32).Target("AWS's 400 at 10 a second", 1.10, 0.03),
		styled(testserver.Stripe, perSecond(100, 100), 10_000, 64).noisy(0.05, 0).wasteful().working(100*ms, 300*ms).
			Target("Stripe at 100 a second, 5% lock timeouts", 1.15, 0.01),
		styled(testserver.Okta, anchored(600, minute), 4000, 32).Target("Okta, 600 a minute", 1.08, 0.01),
		styled(testserver.Okta, anchored(300, 15*minute), 1000, 32).Target("X, 300 in 15 minutes", 1.08, 0.01),
		hubSpot(sliding(100, 10*second), 3000, 32).Target("HubSpot, 100 in 10 s", 1.15, 0.01),
		gitHubTokens(3, anchored(500, 10*minute), 1200, 3600).Target("Three GitHub tokens, sorted by token", 1.10, 0.03),
		gitHubCrawl(12_000, 500, "/issues/").working(200*ms, 1500*ms).Target("A GitHub crawl with 500 workers", 1.10, 0),
		discord(20, 25, anchored(5, 5*second), false).Target("20 Discord channels, sorted by channel", 1.30, 0.05),
		slack(perSecond(50, 50), aligned(20, minute), 5000, 32, 60, 8).Target("A slow route beside a fast one", 1.25, 0.04),
		rotating(gitHub(testserver.GitHubLimits{Core: anchored(600, 5*minute)}, 2400, 32, "/issues/"), 250).
			Target("GitHub, a new token every 250 calls", 1.10, 0.03),
	}
}

// TokenJobs are the jobs for language models that the documentation reports.
func TokenJobs() (all []Scenario) {
	for _, style := range []struct {
		name   string
		serve  func(testserver.Models, Prompts) Scenario
		limits testserver.Models
	}{{"Anthropic", anthropic, eachModel(4000, 400_000, 160_000)}, {"OpenAI", openAI, eachModel(5000, 450_000, 0)}} {
		run := func(p Prompts) Scenario {
			p.Calls, p.Least, p.Most, p.MaxTokens, p.Streamed = 5000, 100, 8000, 512, 3
			return style.serve(style.limits, p).working(2*second, minute).noisy(0.02, 0)
		}
		for _, workers := range []int{100, 512, 5000} {
			all = append(all, run(Prompts{Workers: workers}).Target(fmt.Sprintf("%s, %d workers", style.name, workers), 1.08, 0.01))
		}
		all = append(all, run(Prompts{Workers: 5000, Models: []string{"large", "small"}}).Target(style.name+", two models, sorted by model", 1.10, 0.015))
	}
	return all
}

// shopify's mutations each ask for up to that many nodes.
func shopify(points bucket, nodes, calls, workers int) Scenario {
	job := Job{Calls: calls, Workers: workers, URL: "http://api.test/admin/api/2026-01/graphql.json", Shape: func(n int, call *Call) {
		selection := "id"
		if nodes > 0 {
			selection = "variants(first: " + strconv.Itoa(1+n*37%nodes) + ") { nodes { id } }"
		}
		call.Body = `{"query":"mutation($id: ID!) { productUpdate(product: {id: $id}) { product { ` + selection + ` } } }","variables":{"id":"` + call.ID + `"}}`
		call.Header["X-Shopify-Access-Token"] = []string{Account}
		delete(call.Header, "Authorization")
	}}
	return served(func(o testserver.Options) *testserver.Server { return testserver.NewShopifyGraphQL(points, o) }, job)
}

func hubSpot(limit window, calls, workers int) Scenario {
	serve := func(o testserver.Options) *testserver.Server { return testserver.NewHubSpot(limit, 250_000, o) }
	return served(serve, Job{Calls: calls, Workers: workers, URL: OtherURL})
}

// gitHub reads from many repositories, at each of the routes in turn.
func gitHub(limits testserver.GitHubLimits, calls, workers int, routes ...string) Scenario {
	job := Job{Calls: calls, Workers: workers, Reads: 10, Offered: inOrder, Shape: func(n int, call *Call) {
		call.URL = "http://api.test/repos/octo/repo-" + strconv.Itoa(n%40) + routes[n%len(routes)] + strconv.Itoa(n)
	}}
	return served(func(o testserver.Options) *testserver.Server { return testserver.NewFullGitHub(limits, o) }, job).
		also(atMostBans(0))
}

func gitHubCrawl(calls, workers int, routes ...string) Scenario {
	return gitHub(testserver.GitHubLimits{Core: anchored(15_000, time.Hour)}, calls, workers, routes...)
}

// gitHubTokens gives each token an equal stretch of the job.
func gitHubTokens(tokens int, core window, each, workers int) Scenario {
	s := gitHub(testserver.GitHubLimits{Core: core}, tokens*each, workers, "/issues/", "/pulls/")
	return s.withToken(func(n int) string { return "user" + strconv.Itoa(n/each) })
}

// gitHubWrites creates issues.
func gitHubWrites(calls, workers int) Scenario {
	s := gitHub(testserver.GitHubLimits{Signed: true}, calls, workers)
	s.Job.Reads, s.Job.Shape, s.Job.URL = 0, nil, "http://api.test/repos/octo/repo/issues"
	return s
}

// rotating replaces the account's token every so many calls.
func rotating(s Scenario, every int) Scenario {
	return s.withToken(func(n int) string { return Account + "." + strconv.Itoa(n/every) })
}

func (s Scenario) withToken(token func(n int) string) Scenario {
	return s.shaped(func(n int, call *Call) { call.Header["Authorization"] = []string{"Bearer " + token(n)} })
}

// shaped changes each call after the job's own Shape has.
func (s Scenario) shaped(next func(n int, call *Call)) Scenario {
	first := s.Job.Shape
	s.Job.Shape = func(n int, call *Call) {
		if first != nil {
			first(n, call)
		}
		next(n, call)
	}
	return s
}

// discord hands the client every message at once.
func discord(channels, each int, limit window, interleaved bool) Scenario {
	job := Job{Calls: channels * each, Workers: channels * each, Offered: inOrder, Shape: func(n int, call *Call) {
		channel := n / each
		if interleaved {
			channel = n % channels
		}
		call.URL = "http://api.test/api/v10/channels/" + strconv.Itoa(1_100_000_000_000_000_000+channel) + "/messages"
		call.Header["Authorization"] = []string{"Bot " + Account}
	}}
	return served(func(o testserver.Options) *testserver.Server {
		return testserver.NewDiscord(limit, aligned(50, second), o)
	}, job)
}

const (
	fastRoute = "/api/chat.postMessage"
	slowRoute = "/api/users.list"
)

// slack times the calls to a fast route, while others go to a slow one through the same client.
func slack(fast, slow testserver.Limit, calls, workers, slowCalls, slowWorkers int) Scenario {
	s := Against(rules{Limit: fast, Routes: map[string]testserver.Limit{slowRoute: slow}, Style: testserver.RetryAfter}, calls, workers)
	s.Job.URL, s.Beside = "http://api.test"+fastRoute, Job{Calls: slowCalls, Workers: slowWorkers, URL: "http://api.test" + slowRoute}
	return s
}

// endpoints has a window for each of two paths, and calls them in turn.
func endpoints(style testserver.Style, first, other window, calls, workers int) Scenario {
	paths := []string{"/api/v1/users", "/api/v1/groups"}
	return Against(rules{Limit: first, Routes: map[string]testserver.Limit{paths[1]: other}, Style: style}, calls, workers).
		shaped(func(n int, call *Call) { call.URL = "http://api.test" + paths[n%2] })
}

// bannedAtFirst is one read that meets a secondary limit with a balance left and no Retry-After.
func bannedAtFirst(encoding string) Scenario {
	s := gitHub(testserver.GitHubLimits{BannedUntil: minute, Terse: true}, 1, 1, "/issues/").allowing(90 * second)
	return s.shaped(func(_ int, call *Call) {
		call.Method, call.URL = http.MethodGet, "http://api.test/search/issues?q=pace"
		call.Header["Accept-Encoding"] = []string{encoding}
	})
}
