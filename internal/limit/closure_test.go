package limit

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// probes returns the ages at which a server that stays shut is probed. asks
// gives the wait that it names at each age, or zero.
func probes(asks func(age Seconds) Seconds, outcome Outcome, lastGap, until Seconds) (ages []Seconds) {
	const start Instant = 100
	c := Closure{Since: start}
	for now := start; ; now = c.ProbeAt {
		c.refuse(now, asks(now.Sub(start)), outcome)
		if c.schedule(now, lastGap, 900); c.ProbeAt.Sub(start) > until {
			return ages
		}
		ages = append(ages, c.ProbeAt.Sub(start))
	}
}

func TestWhenAShutServerIsProbed(t *testing.T) {
	silent := func(Seconds) Seconds { return 0 }
	opensAt := func(end Seconds) func(Seconds) Seconds { return func(age Seconds) Seconds { return end - age } }
	for name, row := range map[string]struct {
		asks           func(Seconds) Seconds
		outcome        Outcome
		lastGap, until Seconds
		want           []Seconds
	}{
		"no wait is named":            {silent, Outcome{}, 0, 31, []Seconds{0.1, 0.25, 0.55, 1.05, 2.1, 3.3, 5.2, 10.2, 15.2, 20.3, 30.3}},
		"a wait that counts down":     {opensAt(60), Outcome{}, 0, 60, []Seconds{0.25, 3.3, 60}},
		"a wait that starts again":    {func(Seconds) Seconds { return 60 }, Outcome{}, 0, 80, []Seconds{0.25, 3.3, 15.2, 75.2}},
		"a wait that binds the key":   {opensAt(60), Outcome{BindsScope: true}, 0, 60, []Seconds{60}},
		"a wait past the wait limit":  {opensAt(3600), Outcome{}, 0, 400, []Seconds{0.25, 3.3, 15.2, 60.3, 305}},
		"a ban that took a long gap":  {silent, Outcome{}, 65, 80, []Seconds{0.1, 0.25, 0.55, 1.05, 2.1, 3.3, 5.2, 70.2}},
		"bare 503s, at least each 1s": {silent, Outcome{Overloaded: true}, 0, 4, []Seconds{0.1, 0.25, 0.55, 1.05, 2.05, 2.1, 3.1, 3.3}},
	} {
		got := probes(row.asks, row.outcome, row.lastGap, row.until+rounding)
		if assert.Len(t, got, len(row.want), "%s: %v", name, got) {
			for i := range got {
				assert.InDelta(t, float64(row.want[i]), float64(got[i]), 0.001, name)
			}
		}
	}
}

func TestProbesOutlastAnyBan(t *testing.T) {
	ages := probes(func(Seconds) Seconds { return 0 }, Outcome{}, 0, 100_000)
	assert.Greater(t, ages[len(ages)-1]-ages[len(ages)-2], Seconds(4*3600))
}

func TestWhatShowsAClosure(t *testing.T) {
	type refused struct {
		number float64
		call   uint64
	}
	for name, row := range map[string]struct {
		run    []refused
		noise  float64
		stated bool
		shut   bool
	}{
		"one refusal, whatever it asks": {[]refused{{1, 1}}, 0, true, false},
		"two that name a wait":          {[]refused{{1, 1}, {2, 2}}, 0, true, true},
		"two that do not":               {[]refused{{1, 1}, {2, 2}}, 0, false, false},
		"three":                         {[]refused{{1, 1}, {2, 2}, {3, 3}}, 0, false, true},
		"three of one call":             {[]refused{{1, 1}, {2, 1}, {3, 1}}, 0, true, false},
		"three with others between":     {[]refused{{1, 1}, {3, 3}, {5, 5}}, 0, false, false},
		"three under heavy noise":       {[]refused{{1, 1}, {2, 2}, {3, 3}}, 0.2, true, false},
	} {
		var run Run
		for _, r := range row.run {
			run.extend(Tally{Sent: r.number}, Ticket{Number: r.number, Demand: Demand{Call: r.call}})
		}
		assert.Equal(t, row.shut, run.shut(row.noise, row.stated), name)
	}
}

func TestWhatALongClosureWas(t *testing.T) {
	window := Round{Ending: FullWindow, Passed: 600, Length: 60}
	for name, row := range map[string]struct {
		reopening
		want Ending
		rate float64
	}{
		"a burst, then a minute shut":   {reopening{Round: Round{Passed: 60, Length: 61, Shut: 60, Gap: 15, Pace: 100}}, FullWindow, 1},
		"the same, at the user's rate":  {reopening{Round: Round{Passed: 7, Length: 32, Shut: 30, Pace: 5}, known: true}, Lockout, 4.65},
		"out of steady traffic":         {reopening{Round: Round{Passed: 9000, Length: 120, Shut: 30, Pace: 100}}, Outage, 83.3},
		"where refusals had been cheap": {reopening{Round: Round{Passed: 100, Length: 34, Shut: 30, Pace: 25}, lenient: true}, Outage, 20.8},
		"a window that was outrun":      {reopening{Round: Round{Passed: 1200, Length: 120, Shut: 30, Gap: 10, Pace: 40}, last: window, before: guessAt(10)}, FullWindow, 9.8},
		"too long for that window":      {reopening{Round: Round{Passed: 3000, Length: 160, Shut: 60, Gap: 1, Pace: 80}, last: window}, Lockout, 68},
		"a lockout again":               {reopening{Round: Round{Passed: 9, Length: 32, Shut: 30, Pace: 10}, last: Round{Ending: Lockout}, before: guessAt(10)}, Lockout, 7},
	} {
		r := row.reopening
		if r.Ending = r.ending(); r.Ending == FullWindow {
			r.Round = r.snapped()
		}
		assert.Equal(t, row.want, r.Ending, name)
		assert.InEpsilon(t, row.rate, r.probe().rate(0), 0.025, name)
	}
}

func TestACallsHistory(t *testing.T) {
	var h History
	assert.Zero(t, h.Refused(0, 10))
	assert.Equal(t, 1, h.Refused(1, 15), "others were answered in between")

	assert.Equal(t, 1, h.Refused(30, 15), "nothing else was answered")
	assert.Equal(t, 3, h.Refusals())
	assert.Zero(t, h.NotBefore)

	h.Refused(131, 15)
	assert.InDelta(t, 186, float64(h.NotBefore), 0.01, "and in the end its own attempts grow further apart")
}

func TestAClosureOfBare503sEndsHoweverItsProbesFail(t *testing.T) {
	overloaded := Outcome{Failed: true, Overloaded: true}
	for name, failure := range map[string]Outcome{"more 503s": overloaded, "no response": {Result: Lost, Failed: true}} {
		d := newDesk(Config{})
		var tickets []Ticket
		for range 20 {
			tickets = append(tickets, d.send(backlog))
		}
		// The last to leave fail first, so the server seems to be working on the others.
		for _, ticket := range slices.Backward(tickets) {
			d.Observe(d.now, ticket, overloaded)
		}
		require.NotNil(t, d.Learner.Closure, name)
		for until := d.now.Add(costlyClosure + 2*overloadGap); d.now < until; {
			ticket := d.send(backlog)
			d.Observe(d.now, ticket, failure)
		}
		assert.Nil(t, d.Learner.Closure, name)
	}
}
