package admit

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

// fate is how and when a wait ended, in seconds from its start. readyIn is
// from that start too, and is set only if the attempt was ended as late.
type fate struct {
	left           bool
	after, readyIn float64
}

// within starts an attempt that has a deadline. The result is complete once b.running has ended.
func (b *bench) within(deadline limit.Seconds, a *Attempt) *fate {
	f, started := new(fate), time.Now()
	b.running.Go(func() {
		ctx, cancel := context.WithTimeout(b.t.Context(), deadline.Duration())
		defer cancel()
		_, err := b.Admit(ctx, a)
		f.left, f.after = err == nil, time.Since(started).Seconds()
		if late, isLate := errors.AsType[call.Late](err); isLate {
			f.readyIn = late.ReadyAt.Sub(started).Seconds()
		}
		if f.left {
			b.Report(a, limit.Outcome{Result: limit.Unsent})
		}
	})
	synctest.Wait()
	return f
}

func (b *bench) ends(want fate, got *fate) {
	b.t.Helper()
	b.running.Wait()
	assert.Equal(b.t, want.left, got.left, "whether it left")
	assert.InDelta(b.t, want.after, got.after, 0.06, "when its wait ended")
	assert.InDelta(b.t, want.readyIn, got.readyIn, 0.06, "when it is told to come back")
}

// trip sends an attempt that takes some time.
func (b *bench) trip(a *Attempt, takes limit.Seconds, outcome limit.Outcome) {
	_, err := b.Admit(b.t.Context(), a)
	require.NoError(b.t, err)
	time.Sleep(takes.Duration())
	b.Report(a, outcome)
}

func (b *bench) queue(calls int, claim Claim) {
	for range calls {
		b.call("patient", attemptOn(claim))
	}
}

// ofKind is an attempt whose trips the bench's other calls say nothing of.
func ofKind(kind uint64, claim Claim) *Attempt {
	a := attemptOn(claim)
	a.Kind = kind
	return a
}

var answered = limit.Outcome{Succeeded: true}

func TestACallThatWaitsNeedsTimeForItsAnswer(t *testing.T) {
	// Each call waits a second, for a server that has taken two.
	for name, row := range map[string]struct {
		deadline limit.Seconds
		kind     uint64
		age      time.Duration
		outcome  limit.Outcome
		want     fate
	}{
		"time enough":               {3.6, 1, 0, answered, fate{true, 1, 0}},
		"too little":                {3.4, 1, 0, answered, fate{false, 0, 1}},
		"another route":             {2.1, 2, 0, answered, fate{true, 1, 0}},
		"an old figure":             {2.1, 1, time.Minute, answered, fate{true, 1, 0}},
		"a refusal is not the work": {2.1, 1, 0, limit.Outcome{Result: limit.Refused}, fate{true, 1, 0}},
		"a failure is not the work": {2.1, 1, 0, limit.Outcome{Failed: true}, fate{true, 1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, Config{}, func(b *bench) {
				claim := atRate("", 1, Quotas)
				time.Sleep(time.Hour)
				b.trip(ofKind(1, claim), 2, row.outcome)
				time.Sleep(row.age)
				b.queue(1, claim)
				b.ends(row.want, b.within(row.deadline, ofKind(row.kind, claim)))
			})
		})
	}
}

func TestANewRouteGoesByTheRestOfItsScope(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 0.5, Everything)
		b.trip(ofKind(1, claim), 1, answered)
		b.ends(fate{false, 0, 1}, b.within(1.5, ofKind(2, claim)))
	})
}

func TestNoAnswerYetIsALowerBound(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 1, Everything)
		time.Sleep(time.Minute)
		b.running.Go(func() { b.trip(attemptOn(claim), 3, answered) })
		synctest.Wait()
		hurried, easy := b.within(1.5, attemptOn(claim)), b.within(2.5, attemptOn(claim))
		b.ends(fate{false, 1, 2}, hurried)
		b.ends(fate{true, 1, 0}, easy)
	})
}

func TestAMomentIsNoWait(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 100, Everything)
		b.trip(ofKind(1, claim), 5, answered)
		b.ends(fate{true, 0, 0}, b.within(0.001, ofKind(1, claim)))
		b.queue(1, claim)
		b.ends(fate{true, 0.01, 0}, b.within(1, ofKind(1, claim)))
	})
}

func TestARetryHasWaited(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 100, Quotas)
		retry := func() *Attempt { a := attemptOn(claim); a.History.Call = 1; return a }
		b.trip(attemptOn(claim), 2, answered)
		b.ends(fate{false, 0, 0}, b.within(1, retry()))

		timely := retry()
		timely.AdmitBy = time.Now().Add(time.Second)
		b.ends(fate{true, 0, 0}, b.within(60, timely))

		stale := retry()
		stale.AdmitBy = time.Now()
		b.ends(fate{false, 0, 0}, b.within(60, stale))
	})
}

func TestAForecastEndsALateCallAtOnce(t *testing.T) {
	for name, row := range map[string]struct {
		priority limit.Priority
		retry    bool
		deadline limit.Seconds
		want     fate
	}{
		"behind them all":            {limit.Normal, false, 5, fate{false, 0, 21}},
		"with time to wait":          {limit.Normal, false, 22, fate{true, 21, 0}},
		"too near to be sure of":     {limit.Normal, false, 20.5, fate{false, 16, 21}},
		"an urgent one passes them":  {limit.Urgent, false, 5, fate{true, 1, 0}},
		"a retry has its old place":  {limit.Normal, true, 5, fate{true, 1, 0}},
		"background gets one in ten": {limit.Background, false, 11, fate{true, 10, 0}},
		"and no more":                {limit.Background, false, 5, fate{false, 0, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, Config{}, func(b *bench) {
				claim := atRate("", 1, Everything)
				b.queue(21, claim)
				a := attemptOn(claim)
				if a.Priority = row.priority; row.retry {
					a.History.Call = 1
				}
				b.ends(row.want, b.within(row.deadline, a))
			})
		})
	}
}

func TestASweepCountsThoseAheadInEveryLine(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, left, right := atRate("", 1, Bans), atRate("left", 100, Quotas), atRate("right", 100, Quotas)
		b.queue(2, host)
		b.call("", attemptOn(host, left))
		third := b.within(4, attemptOn(host, right))
		for range 10 {
			b.call("", attemptOn(host, left))
		}
		b.ends(fate{true, 3, 0}, third)
	})
}

func TestOpenRequestsSayNothingOfAWaitForTheRate(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 10, Everything)
		b.trip(ofKind(1, claim), 10, answered)
		b.running.Go(func() { b.trip(ofKind(1, claim), 10, answered) })
		synctest.Wait()
		b.queue(4, claim)
		b.ends(fate{true, 0.5, 0}, b.within(5, ofKind(2, claim)))
	})
}

func TestAnotherPartitionsQueueIsNoObstacle(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, slow := atRate("", 1, Bans), atRate("slow", 0.01, Quotas)
		for range 20 {
			b.call("slow", attemptOn(host, slow))
		}
		b.ends(fate{true, 1, 0}, b.within(2, attemptOn(host, atRate("other", 100, Quotas))))
	})
}

func TestACapOnOpenRequestsIsForecastFromTheirTrips(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		capped := Claim{Name: Name{Host: "api.test"}, Rules: &Rules{MaxOpen: 2}}
		for range 22 {
			b.running.Go(func() {
				a := attemptOn(capped)
				b.trip(a, 1, answered)
				b.Release(a.places)
			})
		}
		time.Sleep(1500 * time.Millisecond)
		b.ends(fate{false, 0, 9}, b.within(5, attemptOn(capped)))
	})
}

func TestAGuessEndsNoCallBeforeTheFirstResponse(t *testing.T) {
	inStore := func(_, _, _ string, limits *limit.Config, _ func()) Limiter { return local{set.New(0, limits)} }
	for name, guess := range map[string]func(*Config, *limit.Config){
		"the default ramp": func(_ *Config, l *limit.Config) { l.Ramp = limit.RampRule{Floor: 100, Period: 1, Provisional: true} },
		"assumed figures":  func(_ *Config, l *limit.Config) { l.Assume = limit.Reading{Limit: 1000, Window: 1} },
		"a fleet's limit":  func(c *Config, _ *limit.Config) { c.Share = inStore },
	} {
		t.Run(name, func(t *testing.T) {
			config, claim := Config{}, atRate("", 1, Everything)
			guess(&config, claim.Rules.Limits)
			onBench(t, config, func(b *bench) {
				b.running.Go(func() { b.trip(attemptOn(claim), 0.5, answered) })
				synctest.Wait()
				b.queue(20, claim)
				b.ends(fate{false, 0.5, 21}, b.within(5, attemptOn(claim)))
			})
		})
	}
}

func TestAPauseEndsTheCallsThatCannotOutlastIt(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 1, Everything)
		spent := limit.Outcome{Readings: []limit.Reading{{Limit: 100, Reset: 30, Precision: 0.001}}}
		b.running.Go(func() { b.trip(attemptOn(claim), 0.5, spent) })
		synctest.Wait()
		b.queue(1, claim)
		hurried := b.within(10, attemptOn(claim))
		b.running.Wait()
		assert.InDelta(b.t, 0.5, hurried.after, 0.06)
		assert.InDelta(b.t, 31, hurried.readyIn, 1)
	})
}

func TestACallFailsBeforeItsDeadlineWhereNothingCanBeForecast(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		capped := Claim{Name: Name{Host: "api.test"}, Rules: &Rules{MaxOpen: 1}}
		b.trip(attemptOn(capped), 0.8, answered)
		b.ends(fate{false, 4, 4}, b.within(5, attemptOn(capped)))
	})
}

func TestTrips(t *testing.T) {
	after := func(seen ...limit.Seconds) float64 {
		var t trips
		for _, trip := range seen {
			t.add(0, trip)
		}
		return float64(t.answerTime())
	}
	assert.InDelta(t, 1.25, after(1, 1, 1, 1, 1, 1, 1, 1), 0.01, "steady")
	assert.InDelta(t, 3.3, after(0.5, 1.5, 0.5, 1.5, 0.5, 1.5, 0.5, 1.5), 0.2, "varying")
	assert.InDelta(t, 3, after(1, 1, 1, 1, 1, 1, 1, 1, 60), 0.1, "one that hung")
	assert.Greater(t, after(0, 0, 0, 0, 0, 0, 0, 0, 1), 1.0, "after some that took no time")
	assert.Greater(t, after(0.001, 1, 1), 1.0, "a first that was quick")
}

func TestAbandonedCallsShowThatTheServerHasSlowed(t *testing.T) {
	for takes, want := range map[limit.Seconds]limit.Seconds{0.1: 1.25, 2: 2.875} {
		onBench(t, Config{}, func(b *bench) {
			claim := atRate("", 100, Everything)
			b.trip(attemptOn(claim), 1, answered)
			b.trip(attemptOn(claim), 0, limit.Outcome{Result: limit.Unsent})
			b.trip(attemptOn(claim), takes, limit.Outcome{Result: limit.Lost, Excused: true})
			assert.InDelta(b.t, float64(want), float64(b.kinds[0].answerTime()), 0.01)
		})
	}
}
