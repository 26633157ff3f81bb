package sim

import (
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// MessyVariations are the situations of Messy with other figures, limiters,
// workers and round trips, so that the client is not fitted to one server.
func MessyVariations() []Scenario {
	const bare, stated = 0, second
	var (
		quiet, waits = testserver.Silent, testserver.RetryAfter
		lockout      = func(length time.Duration) testserver.Ban { return testserver.Ban{For: length} }
		extending    = func(length time.Duration) testserver.Ban { return testserver.Ban{For: length, Extends: true} }
	)
	catchingUp := kardJump(0)
	catchingUp.Before.Calls, catchingUp.Before.Steady = 24_000, false
	return []Scenario{
		catchingUp.Target("Kard's jump, after a backlog is cleared", 1.10, 0),
		silent(perSecond(30, 10), 4000, 16).doomed(3, 0, 30*second).Target("bad rows from the first, 30 a second", 1.15, 0.01),
		styled(waits, perSecond(20, 40), 4000, 200).doomed(20, 70, 2*second).roundTrip(250*ms).Target("20 bad rows, 200 workers", 1.15, 0.01).fallingShort(1.15, 0.022),
		styled(testserver.IETF, aligned(200, 5*second), 4000, 32).doomed(5, 200, 2*minute).Target("bad rows on a stated window", 1.15, 0.01),
		noryo(testserver.NoryoSandbox, 800, 32).doomed(2, 100, minute).Target("bad rows on Noryo's sandbox", 1.15, 0.01),
		styled(waits, aligned(120, 30*second), 2000, 80).doomed(12, 100, minute).Target("bad rows on a silent window", 1.15, 0.02).fallingShort(1.15, 0.03),
		styled(testserver.Express, anchored(20, second), 3000, 40).noisy(0.04, 2*second).Target("4% noise on a one-second window", 1.20, 0.02),
		silent(perSecond(25, 5), 4000, 48).noisy(0.03, stated).Target("3% noise with Retry-After, 25 a second", 1.20, 0.02),
		styled(waits, perSecond(8, 16), 2500, 24).noisy(0.08, stated).roundTrip(200*ms).Target("8% noise, 8 a second", 1.20, 0.02).fallingShort(1.20, 0.045),
		silent(perSecond(60, 20), 6000, 128).noisy(0.02, bare).wasteful().roundTrip(10*ms).Target("2% noise that costs a token", 1.20, 0.02),
		styled(testserver.Express, aligned(300, 10*second), 4000, 64).noisy(0.04, stated).Target("4% noise on a stated window", 1.20, 0.02),
		silent(perSecond(40, 40), 4000, 32).noisy(0.03, stated).with(client.WithRate(40, 40)).Target("3% noise, WithRate 40", 1.20, 0.02),
		silent(perSecond(45, 15), 5000, 100).noisy(0.04, stated).changing(70*second, 0.25).Target("4% noise, the limit falls to a quarter", 1.20, 0.03),
		silent(perSecond(60, 30), 5000, 40).noisy(0.01, bare).changing(40*second, 0.5).with(client.WithRate(60, 10)).
			Target("1% noise, the limit halves under WithRate", 1.20, 0.03),
		strays(5000, 16, pause(0, 30*second), pause(8*second, 90*second)).Target("a stray wait on the first call", 1, 0),
		spent(anchored(250, 2*time.Hour), 3000, 20).roundTrip(150*ms).Target("250 in two hours", Unbounded, 100.0/3000),
		banning(quiet, sliding(10, second), lockout(20*second), 4000, 50).roundTrip(120*ms).Target("a 20 s lockout past 10 a second", 1.6, 0.05),
		banning(quiet, aligned(3, second), lockout(45*second), 2000, 8).roundTrip(20*ms).Target("a 45 s lockout past 3 in each second", 1.6, 0.05).fallingShort(1.7, 0.05),
		banning(quiet, sliding(8, second), lockout(30*second), 3200, 32).with(client.WithRate(8, 1)).Target("a lockout under WithRate 8", 1.25, 0.05),
		banning(quiet, sliding(20, second), extending(45*second), 4000, 64).Target("a 45 s ban that extends", 5, 0.05),
		banning(waits, perSecond(5, 20), extending(2*minute), 2000, 16).Target("a stated 120 s ban that extends", 5, 0.05),
		capped(quiet, 5, 100*ms, 300*ms, 3000, 32).Target("5 open", 1.10, 0.02),
		capped(waits, 10, 2*second, 2*second, 2000, 64).Target("10 open, even answers", 1.10, 0.02),
		capped(quiet, 64, 500*ms, 10*second, 4000, 500).Target("64 open, answers up to 10 s", 1.10, 0.02),
		banning(quiet, testserver.OpenCap(40), lockout(90*second), 3000, 300).working(second, 5*second).
			also(atMostBans(2)).Target("a silent 90 s ban past 40 open", Unbounded, Unbounded),
		rising(perSecond(2, 4), 330*second, 10, 16).Target("tenfold from 2 a second", Unbounded, 0.015),
		rising(perSecond(10, 20), 95*second, 4, 64).roundTrip(200*ms).Target("fourfold from 10 a second", Unbounded, 0.015),
		styled(testserver.Nginx, perSecond(50, 20), 4000, 64).Reading(10).roundTrip(5*ms).Target("503 at 50 a second", 1.20, 0.04),
		styled(testserver.Nginx, perSecond(20, 5), 3000, 16).writesMayFail().Target("503 at 20 a second, writes", 1.20, 0.04),
		styled(testserver.Express, anchored(25, 2*second), 2500, 8).roundTrip(15*ms).Target("Unix reset, 25 in 2 s", 1.15, 0.01),
		styled(testserver.Express, aligned(40, second), 4000, 100).roundTrip(150*ms).Target("Unix reset, 40 in each second", 1.15, 0.01),
		styled(testserver.GCRA, perSecond(40, 10), 4000, 64).Target("GCRA 40 a second, burst 10", 1.10, 0.01),
		styled(testserver.GCRA, perSecond(2, 20), 1000, 8).roundTrip(200*ms).Target("GCRA 2 a second, burst 20", 1.10, 0.01),
		styled(waits, sliding(120, minute), 4000, 64).Target("sliding 120 a minute, Retry-After", 1.20, 0.02),
		silent(weighted(200, 10*second), 6000, 16).Target("weighted 200 in 10 s", 1.20, 0.02),
		silent(sliding(150, 30*second), 4000, 100).roundTrip(200*ms).Target("sliding 150 in 30 s", 1.20, 0.02),
		service(perSecond(12, 100), 2, 400, 32).Target("a service at 2 a second, Noryo 100 at 12", 1.08, 0.005),
		noryo(perSecond(15, 150), 3000, 32).Reading(10).roundTrip(150*ms).Target("Noryo GETs, 150 at 15", 1.30, 0.01).fallingShort(1.45, 0.02),
		noryo(perSecond(60, 1000), 7000, 200).Reading(10).Target("Noryo GETs, 1,000 at 60", 1.30, 0.01).fallingShort(1.85, 0.01),
		silent(perSecond(4, 8), 3000, 300).working(10*second, 50*second).Target("silent 4 a second, answers in 10 to 50 s", 1.5, 0.03),
		styled(testserver.UntilFull, testserver.PerMinute(300), 4000, 500).working(15*second, 45*second).Target("a stated bucket, answers in 15 to 45 s", 1/0.9, 0.01),
		styled(testserver.Express, anchored(100, 10*second), 4000, 600).working(20*second, 20*second).Target("a stated 10 s window, 20 s answers", 1/0.9, 0.01),
		styled(testserver.IETF, aligned(50, 5*second), 1500, 1).falselyEmpty(42*second).allowing(minute).Target("a false empty balance, one worker", 1.12, 0.01),
		styled(testserver.Express, anchored(5000, time.Hour), 3000, 8).falselyEmpty(300*ms).allowing(minute).Target("a false empty balance in a large quota", 1.5, 0),
		counting(testserver.RetryAfter, sliding(60, 20*second), 2000, 16).Target("a sliding log that counts refusals", 1.25, 0.04),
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
		styled(testserver.Google, aligned(25, second), 4000, 100).Reading(5).roundTrip(150*ms).Target("Google, 25 in each second", 1.10, 0.03).fallingShort(1.10, 0.035),
		styled(testserver.AWSQuery, perSecond(5, 40), 2000, 16).Target("AWS in XML, 5 a second", 1.10, 0.03),
		styled(testserver.Stripe, perSecond(25, 25), 4000, 32).noisy(0.10, 0).Target("Stripe at 25, 10% lock timeouts", 1.15, 0.01).fallingShort(1.15, 0.02),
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
		rotating(silent(perSecond(20, 20), 4000, 32), 100).Target("a silent limit under rotating tokens", 1.10, 0.02),
		rotating(styled(testserver.Express, anchored(200, 30*second), 2000, 64), 70).Target("a stated limit under rotating tokens", 1.08, 0.01),
		rotating(Kard("", testserver.KardLimits{}, 6000, 0, 0).Unprofiled(), 1000).Target("Kard under rotating tokens", 1.07, 0),
		anthropic(dense, prompts(1500, 300, 50, 2000, 300, 10)).working(second, 15*second).noisy(0.05, 0).Target("Anthropic, dense text, all streamed", 1.08, 0.01).fallingShort(1.08, 0.03),
		anthropic(late, prompts(1500, 1000, 200, 4000, 200, 0)).working(5*second, 30*second).Target("Anthropic, balances read late", 1.08, 0.01),
		anthropic(eachModel(1000, 400_000, 40_000), prompts(2000, 400, 50, 500, 1000, 5)).working(5*second, 25*second).Target("Anthropic, output binds", 1.08, 0.01),
		anthropic(eachModel(50, 100_000, 50_000), prompts(600, 64, 50, 1000, 200, 0)).working(second, 8*second).Target("Anthropic, requests bind", 1.08, 0.01),
		openAI(eachModel(3000, 200_000, 0), prompts(1500, 256, 20, 400, 2000, 0)).working(second, 20*second).Target("OpenAI, max_tokens binds", 1.08, 0.01),
		openAI(uneven, mixed).working(500*ms, 5*second).Target("OpenAI, two unequal models", 1.10, 0.015),
		rotating(openAI(unavailable, prompts(1500, 200, 100, 4000, 256, 5)), 200).working(second, 10*second).noisy(0.03, 0).
			with(client.WithRepeatableWrites()).Target("OpenAI, 503s, repeatable writes and rotating keys", 1.08, 0.01),
	}
}
