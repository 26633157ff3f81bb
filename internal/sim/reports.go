package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Reports are situations that users of other clients have reported. Their jobs
// are short, so that learning the limit weighs more than in the other lists.
func Reports() []Scenario {
	// toLearn is the refusals that may go to finding a limit that nothing states.
	const toLearn = 100
	var all []Scenario
	add := func(name string, s Scenario, refusals int) {
		all = append(all, s.Target(name, 1.5, float64(refusals)/float64(s.Job.Calls+s.Beside.Calls)))
	}
	add("Okta's hyphenated headers", styled(testserver.Okta, anchored(100, minute), 600, 32), 6)
	add("Google's 403", styled(testserver.Google, perSecond(10, 10), 500, 32), toLearn)
	add("Reddit's reset is rounded down", styled(testserver.Reddit, aligned(1000, 10*minute), 3500, 32), 6)
	add("Discord's channels share a bucket's name", discord(20, 25, anchored(5, 5*second), false), toLearn)

	tight := eachModel(500, 30_000, 0)
	add("OpenAI's tokens run out first", openAI(tight, Prompts{Calls: 500, Workers: 32, Least: 200, Most: 1800, MaxTokens: 16}).working(second, second), 25)
	// The text of these is a few bytes, and their cost is all in the limit on the answer.
	add("OpenAI's cost does not follow size", openAI(tight, Prompts{Calls: 500, Workers: 32, Least: 1, Most: 1}).working(second, second).shaped(func(n int, call *Call) {
		call.Body = `{"model":"large","max_completion_tokens":` + strconv.Itoa(200+n*613%1600) + `,"messages":[{"role":"user","content":"` + call.ID + `"}]}`
	}), 125)
	small := openAI(tight, Prompts{Calls: 1000, Workers: 32, Least: 20, Most: 20, MaxTokens: 16}).working(second, second)
	for _, requests := range []int{1, 3} {
		for _, after := range []time.Duration{0, 20 * second} {
			add(fmt.Sprintf("%d too large for OpenAI after %v", requests, after), small.oversized(requests, 33_000, after), requests)
		}
	}

	stripe := styled(testserver.Stripe, perSecond(100, 100), 5000, 64).working(200*ms, 200*ms).
		shaped(func(n int, call *Call) { call.URL = "http://api.test/v1/customers/" + strconv.Itoa(n) })
	for _, share := range []float64{0.005, 0.02} {
		name, locked := fmt.Sprintf("Stripe locks %g%%", 100*share), stripe.noisy(share, 0).wasteful()
		add(name, locked, toLearn)
		add(name+", WithRate", locked.with(client.WithRate(100, 10)), toLearn)
	}

	dynamics := styled(testserver.RetryAfter, testserver.OpenCap(52), 3000, 200).working(500*ms, 3500*ms)
	add("Dynamics allows 52 open", dynamics, 150)
	add("Dynamics allows 52 open, WithMaxInFlight", dynamics.with(client.WithMaxInFlight(52)), 0)

	// One lockout is allowed for, at the same ratio.
	airtable := banning(testserver.Silent, sliding(5, second), testserver.Ban{For: 30 * second}, 1000, 16).allowing(45 * second)
	add("Airtable's lockout", airtable, toLearn)
	add("Airtable's lockout, WithRate 5", airtable.with(client.WithRate(5, 1)), toLearn)
	add("Airtable's lockout, WithRate 4.5", airtable.with(client.WithRate(4.5, 1)), toLearn)

	// Here the slow route is timed, and a message every two seconds must not wait behind it.
	pages := slack(testserver.NoLimit, anchored(20, minute), 100, 1, 100, 1).also(besideWaits(1, 4*second))
	pages.Job.URL, pages.Beside.URL = pages.Beside.URL, pages.Job.URL
	pages.Beside.Offered, pages.Beside.Deadline = 0.5, time.Hour
	add("Slack limits each method", pages, toLearn)

	add("GitHub's secondary limit", bannedAtFirst("identity"), 1)
	add("GitHub's secondary limit, zipped", bannedAtFirst("gzip"), 1)
	return all
}
