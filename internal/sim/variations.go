package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Variations are Kard, Noryo, stated quotas and told rates with other figures
// than those of Targets, so that the client is not fitted to one server.
func Variations() []Scenario {
	return slices.Concat(kardVariations(), noryoVariations(), statedVariations(), []Scenario{
		Bucketed("WithRate 50", testserver.NewSilent, perSecond(50, 20), 2000, 1.01, 0.001).with(client.WithRate(50, 20)),
		silent(perSecond(60, 30), 5000, 40).noisy(0.01, 0).changing(40*second, 0.5).with(client.WithRate(60, 10)).
			Target("1% noise, the limit halves under WithRate", 1.32, 0.06),
	})
}

func kardVariations() []Scenario {
	catchingUp := kardJump(0)
	catchingUp.Before.Calls, catchingUp.Before.Steady = 24_000, false
	return []Scenario{
		kardJump(420).Target("Kard, a new client at 400 and then 1,200", 1.10, 0),
		catchingUp.Target("Kard's jump, after a backlog is cleared", 1.10, 0),
		kardAfar("Kard, cold with 0.6 s round trips"),
		Kard("Kard at 4%, no profile", testserver.KardLimits{Growth: 0.04}, 20_000, 1.15, 0.01).Unprofiled(),
		Kard("Kard at 3%", testserver.KardLimits{Growth: 0.03, MinStep: 6}, 20_000, 1.15, 0.02),
		Kard("Kard with a floor of 50", testserver.KardLimits{Floor: 50, Burst: 50}, 5000, 1.25, 0.03),
	}
}

func noryoVariations() []Scenario {
	busyNeighbour := Noryo("Noryo 200 at 25, a neighbour takes 15", perSecond(25, 200), 1500, 1.10, 0.01)
	busyNeighbour.Neighbour = 15
	return []Scenario{
		busyNeighbour,
		service(testserver.NoryoSandbox, 1, 500, 100).Target("Noryo, a service beside a batch", 1.08, 0.005),
		service(perSecond(12, 100), 2, 400, 32).Target("a service at 2 a second, Noryo 100 at 12", 1.08, 0.005),
		noryo(testserver.NoryoSandbox, 800, 32).doomed(2, 100, minute).Target("bad rows on Noryo's sandbox", 1.15, 0.01),
		Noryo("Noryo 20 at 2", perSecond(2, 20), 400, 1.05, 0.005),
		Noryo("Noryo 10 at 20", perSecond(20, 10), 2000, 1.05, 0.005),
		Noryo("Noryo 60 at 2", perSecond(2, 60), 600, 1.05, 0.005),
		Noryo("Noryo 60 at 30", perSecond(30, 60), 3000, 1.05, 0.005),
		Noryo("Noryo 600 at 3", perSecond(3, 600), 1200, 1.05, 0.005),
		Noryo("Noryo 1,000 at 150", perSecond(150, 1000), 8000, 1.05, 0.005),
		Noryo("Noryo 300 at 25, mostly GET", perSecond(25, 300), 3000, 1.05, 0.005).Reading(9),
		Noryo("Noryo 30 at 10, mostly GET", perSecond(10, 30), 1200, 1.05, 0.005).Reading(9),
		Noryo("Noryo 120 at 10, mostly GET", perSecond(10, 120), 1300, 1.05, 0.005).Reading(8),
		Noryo("Noryo 100 at 100, mostly GET", perSecond(100, 100), 6000, 1.05, 0.005).Reading(9),
		Noryo("Noryo 120 at 10, no profile", perSecond(10, 120), 1500, 1.05, 0.005).Unprofiled(),
		Noryo("Noryo 300 at 25, all GET, no profile", perSecond(25, 300), 3000, 1.10, 0.01).Reading(10).Unprofiled(),
		noryo(perSecond(30, 400), 4000, 100).Reading(10).Unprofiled().Target("Noryo 400 at 30, all GET, no profile", 1.30, 0.01),
		Noryo("Noryo sandbox, mostly GET, no profile", testserver.NoryoSandbox, 600, 1.05, 0.005).Reading(8).Unprofiled(),
	}
}

// NoryoReads are jobs of only GETs under the profile. Noryo states no balance
// in answer to them, so only a refusal can tell one limit from another.
func NoryoReads() []Scenario {
	reads := func(limit bucket, calls, workers int) Scenario {
		name := fmt.Sprintf("Noryo GETs, %d at %g", limit.Capacity, limit.PerSecond)
		return noryo(limit, calls, workers).Reading(10).Target(name, 1.10, 0.01)
	}
	return []Scenario{
		reads(perSecond(2, 20), 600, 16),
		reads(perSecond(15, 150), 3000, 32).roundTrip(150 * ms),
		reads(perSecond(20, 10), 2000, 32),
		reads(perSecond(30, 400), 4000, 100),
		reads(perSecond(60, 1000), 7000, 200),
	}
}

func statedVariations() []Scenario {
	ietf, express := testserver.IETF, testserver.Express
	return []Scenario{
		GitHub("GitHub 120 in 30 s, clock behind", anchored(120, 30*second), -45*second, 900, 1.07, 0.005),
		GitHub("GitHub 500 a minute, aligned", aligned(500, minute), 7*second, 2500, 1.05, 0.005),
		GitHub("GitHub 1,000 an hour", anchored(1000, time.Hour), 0, 2500, 1.01, 0),
		Windowed("IETF anchored", testserver.NewIETF, anchored(60, 5*second), 1000, 1.12, 0.005),
		Windowed("IETF 20 a second", testserver.NewIETF, aligned(20, second), 1000, 1.12, 0.005),
		Windowed("IETF sliding log", testserver.NewIETF, sliding(100, 10*second), 1500, 1.12, 0.005),
		Windowed("IETF weighted", testserver.NewIETF, weighted(100, 10*second), 1500, 1.12, 0.005),
		Windowed("IETF weighted, 50 a second", testserver.NewIETF, weighted(50, second), 2000, 1.12, 0.01),
		Bucketed("Shopify 400 at 20", testserver.NewShopify, perSecond(20, 400), 3000, 1.05, 0.005),
		Bucketed("Shopify 80 at 4", testserver.NewShopify, perSecond(4, 80), 600, 1.05, 0.005),
		Bucketed("OpenAI 60 a minute", testserver.NewOpenAI, testserver.PerMinute(60), 300, 1.05, 0.005),
		Bucketed("OpenAI 3,000 a minute", testserver.NewOpenAI, testserver.PerMinute(3000), 8000, 1.10, 0.005),
		styled(express, anchored(10, second), 2000, 32).Target("Unix reset, 10 a second", 1.15, 0.01),
		styled(express, anchored(25, 2*second), 2500, 8).roundTrip(15*ms).Target("Unix reset, 25 in 2 s", 1.15, 0.01),
		styled(express, aligned(40, second), 4000, 100).roundTrip(150*ms).Target("Unix reset, 40 in each second", 1.15, 0.01),
		styled(testserver.GCRA, perSecond(10, 5), 2000, 32).Target("GCRA 10 a second, burst 5", 1.10, 0.01),
		styled(testserver.GCRA, perSecond(40, 10), 4000, 64).Target("GCRA 40 a second, burst 10", 1.10, 0.01),
		styled(testserver.GCRA, perSecond(2, 20), 1000, 8).roundTrip(200*ms).Target("GCRA 2 a second, burst 20", 1.10, 0.01),
		styled(ietf, aligned(600, minute), 9000, 1000).working(27*second, 33*second).Target("600 a minute, 30 s answers", 1/0.9, 0.01),
		styled(testserver.UntilFull, testserver.PerMinute(300), 4000, 500).working(15*second, 45*second).Target("a bucket, answers in 15 to 45 s", 1/0.9, 0.01),
		styled(express, anchored(100, 10*second), 4000, 600).working(20*second, 20*second).Target("a 10 s window, 20 s answers", 1/0.9, 0.01),
		styled(express, aligned(300, 10*second), 4000, 32).falselyEmpty(25*second).allowing(minute).Target("a false empty balance", 1.12, 0.01),
		styled(ietf, aligned(50, 5*second), 1500, 1).falselyEmpty(42*second).allowing(minute).Target("a false empty balance, one worker", 1.12, 0.01),
		styled(express, anchored(5000, time.Hour), 3000, 8).falselyEmpty(300*ms).allowing(minute).Target("a false empty balance in a large quota", 1.5, 0),
	}
}

// ProviderVariations are the situations of Providers and TokenJobs with other figures.
func ProviderVariations() []Scenario {
	uneven := eachModel(500, 30_000, 0)
	uneven.Named = map[string]testserver.Model{"small": {Requests: 5000, Tokens: 200_000}}
	dense, late, unavailable := eachModel(1000, 80_000, 40_000), eachModel(2000, 150_000, 60_000), eachModel(3000, 250_000, 0)
	dense.CharsPerToken, late.CharsPerToken, late.ReadsLate, unavailable.Unavailable = 2.5, 5, true, true
	prompts := func(calls, workers, least, most, maxTokens, streamed int) Prompts {
		return Prompts{Calls: calls, Workers: workers, Least: least, Most: most, MaxTokens: maxTokens, Streamed: streamed}
	}
	mixed := prompts(1500, 1500, 50, 2000, 100, 0)
	mixed.Models, mixed.Interleaved = []string{"large", "small", "small"}, true
	return []Scenario{
		shopify(perSecond(100, 2000), 100, 2000, 100).working(50*ms, 600*ms).Target("Shopify, uneven costs and refunds", 1.10, 0.04),
		styled(testserver.Google, aligned(25, second), 4000, 100).Reading(5).roundTrip(150*ms).Target("Google, 25 in each second", 1.21, 0.06),
		styled(testserver.AWSQuery, perSecond(5, 40), 2000, 16).Target("AWS in XML, 5 a second", 1.21, 0.06),
		styled(testserver.Stripe, perSecond(25, 25), 4000, 32).noisy(0.10, 0).Target("Stripe at 25, 10% lock timeouts", 1.265, 0.02),
		endpoints(testserver.Okta, anchored(100, minute), anchored(500, minute), 1200, 1200).Target("Okta, two endpoints", 1.08, 0.01),
		styled(testserver.Okta, aligned(75, 15*minute), 400, 200).Reading(10).Target("X, 75 in 15 minutes", 1.08, 0.01),
		hubSpot(aligned(190, 10*second), 4000, 100).roundTrip(200*ms).Target("HubSpot, 190 in a fixed 10 s", 1.15, 0.01),
		gitHubTokens(5, anchored(200, time.Hour), 500, 2500).Target("five GitHub tokens, hourly", 1.10, 0.03),
		gitHubCrawl(4000, 300, "/issues/", "/pulls/", "/releases/").working(2*second, 6*second).Target("a slow crawl of three endpoints", 1.10, 0),
		rotating(gitHubCrawl(4000, 200, "/issues/").working(200*ms, 1500*ms), 700).Target("a crawl under rotating tokens", 1.10, 0),
		gitHubWrites(1200, 200).working(300*ms, second).Target("GitHub creations", 1.10, 0),
		discord(100, 15, anchored(5, 5*second), false).Target("100 Discord channels, under the global limit", 1.30, 0.05),
		discord(7, 60, anchored(10, 10*second), true).roundTrip(200*ms).Target("7 Discord channels, interleaved", 1.30, 0.05),
		slack(perSecond(20, 10), perSecond(1, 3), 3000, 16, 150, 16).Target("routes at 20 and 1 a second", 1.25, 0.04),
		rotating(silent(perSecond(20, 20), 4000, 32), 100).Target("a silent limit under rotating tokens", 1.21, 0.04),
		rotating(styled(testserver.Express, anchored(200, 30*second), 2000, 64), 70).Target("a stated limit under rotating tokens", 1.08, 0.01),
		rotating(Kard("", testserver.KardLimits{}, 6000, 0, 0).Unprofiled(), 1000).Target("Kard under rotating tokens", 1.07, 0),
		anthropic(dense, prompts(1500, 300, 50, 2000, 300, 10)).working(second, 15*second).noisy(0.05, 0).Target("Anthropic, dense text, all streamed", 1.08, 0.01),
		anthropic(late, prompts(1500, 1000, 200, 4000, 200, 0)).working(5*second, 30*second).Target("Anthropic, balances read late", 1.08, 0.01),
		anthropic(eachModel(1000, 400_000, 40_000), prompts(2000, 400, 50, 500, 1000, 5)).working(5*second, 25*second).Target("Anthropic, output binds", 1.08, 0.01),
		anthropic(eachModel(50, 100_000, 50_000), prompts(600, 64, 50, 1000, 200, 0)).working(second, 8*second).Target("Anthropic, requests bind", 1.08, 0.01),
		openAI(eachModel(3000, 200_000, 0), prompts(1500, 256, 20, 400, 2000, 0)).working(second, 20*second).Target("OpenAI, max_tokens binds", 1.08, 0.01),
		openAI(uneven, mixed).working(500*ms, 5*second).Target("OpenAI, two unequal models", 1.10, 0.015),
		rotating(openAI(unavailable, prompts(1500, 200, 100, 4000, 256, 5)), 200).working(second, 10*second).noisy(0.03, 0).
			with(client.WithRepeatableWrites()).Target("OpenAI, 503s, repeatable writes and rotating keys", 1.08, 0.01),
	}
}
