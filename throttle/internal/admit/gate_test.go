package admit

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// needs is a request with a list of claims that can change.
type needs struct {
	mu     sync.Mutex
	claims []Claim
}

func (n *needs) Claims(into []Claim) []Claim {
	n.mu.Lock()
	defer n.mu.Unlock()
	return append(into, n.claims...)
}

func atRate(partition string, perSecond float64, role Role) Claim {
	return Claim{Name: Name{Host: "api.test", Partition: partition}, Role: role, Rules: &Rules{Limits: &limit.Config{Rate: perSecond, Burst: 1, WaitLimit: 900}}}
}

func attemptOn(claims ...Claim) *Attempt {
	return &Attempt{Request: &needs{claims: claims}, Priority: limit.Normal, History: &call.History{}}
}

// bench runs calls through a gate, and notes when each was admitted.
type bench struct {
	*Gate
	t       *testing.T
	running sync.WaitGroup
	mu      sync.Mutex
	at      map[string]float64
}

func onBench(t *testing.T, config Config, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) { test(&bench{Gate: New(config), t: t, at: map[string]float64{}}) })
}

// call returns once the attempt is admitted or queued.
func (b *bench) call(name string, a *Attempt) {
	b.running.Go(func() {
		_, err := b.Admit(b.t.Context(), a)
		require.NoError(b.t, err)
		b.mu.Lock()
		b.at[name] = float64(b.Now())
		b.mu.Unlock()
		b.Report(a, limit.Outcome{Succeeded: true})
	})
	synctest.Wait()
}

func (b *bench) admitted(want map[string]float64) {
	b.running.Wait()
	assert.InDeltaMapValues(b.t, want, b.at, 0.01)
}

func (b *bench) state(name string) State {
	for _, state := range b.States() {
		if state.Scope == name {
			return state
		}
	}
	b.t.Fatalf("no scope %q", name)
	return State{}
}

func TestAWaitingCallIsChargedToNoScope(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, slow, other := atRate("", 1, Bans), atRate("slow", 0.1, Quotas), atRate("other", 100, Quotas)
		b.call("slow 1", attemptOn(host, slow))
		b.call("slow 2", attemptOn(host, slow))
		b.call("other 1", attemptOn(host, other))
		b.call("other 2", attemptOn(host, other))
		b.admitted(map[string]float64{"slow 1": 0, "other 1": 1, "other 2": 2, "slow 2": 10})
	})
}

func TestLinesShareAWideScopeInTheOrderThatCallsCame(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, left, right := atRate("", 1, Bans), atRate("left", 100, Quotas), atRate("right", 100, Quotas)
		urgent := attemptOn(host, right)
		urgent.Priority = limit.Urgent
		b.call("left 1", attemptOn(host, left))
		b.call("left 2", attemptOn(host, left))
		b.call("right 1", attemptOn(host, right))
		b.call("left 3", attemptOn(host, left))
		b.call("urgent", urgent)
		b.admitted(map[string]float64{"left 1": 0, "urgent": 1, "left 2": 2, "right 1": 3, "left 3": 4})
	})
}

func TestARetryKeepsItsPlaceUnlessItMayBeAtFault(t *testing.T) {
	for refusals, want := range map[int]map[string]float64{1: {"retry": 1, "later": 2}, 2: {"retry": 2, "later": 3}, refusingRun: {"later": 3, "retry": 4}} {
		onBench(t, Config{}, func(b *bench) {
			// It hears no refusals, so only the order is tested.
			claim, history := atRate("", 1, Quotas), &call.History{}
			again := func() *Attempt { a := attemptOn(claim); a.History = history; return a }
			for range refusals {
				a := again()
				_, err := b.Admit(b.t.Context(), a)
				require.NoError(b.t, err)
				b.Report(a, limit.Outcome{Result: limit.Refused})
			}
			b.call("later", attemptOn(claim))
			b.call("retry", again())
			b.admitted(want)
		})
	}
}

func TestWhileTheServerRefusesTheLeastRefusedCallGoesFirst(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim, histories := atRate("", 1, Quotas), make([]call.History, 3)
		again := func(call int) *Attempt { a := attemptOn(claim); a.History = &histories[call]; return a }
		for _, call := range []int{0, 1, 0, 2, 1} {
			a := again(call)
			_, err := b.Admit(b.t.Context(), a)
			require.NoError(b.t, err)
			b.Report(a, limit.Outcome{Result: limit.Refused})
		}
		b.call("oldest", again(0))
		b.call("older", again(1))
		b.call("refused once", again(2))
		b.admitted(map[string]float64{"refused once": 5, "oldest": 6, "older": 7})
	})
}

func TestGivingUp(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 0.1, Everything)
		b.call("first", attemptOn(claim))

		ctx, cancel := context.WithTimeout(b.t.Context(), time.Second)
		defer cancel()
		_, err := b.Admit(ctx, attemptOn(claim))
		assert.ErrorIs(b.t, err, context.DeadlineExceeded)

		late := attemptOn(claim)
		late.AdmitBy = time.Now().Add(time.Second)
		_, err = b.Admit(b.t.Context(), late)
		assert.Equal(b.t, call.Late{ReadyAt: b.started.Add(10 * time.Second)}, err)
		assert.Equal(b.t, time.Second, late.Waited)

		b.call("next", attemptOn(claim))
		b.admitted(map[string]float64{"first": 0, "next": 10})
		assert.Empty(b.t, b.lines)
		assert.Nil(b.t, b.latest)
	})
}

func TestAPatientAttemptDoesNotCountAQueueThatMoves(t *testing.T) {
	for name, c := range map[string]struct {
		patient   bool
		perSecond float64
		admitted  bool
		waited    time.Duration
	}{
		"it waits its turn":        {true, 1, true, 10 * time.Second},
		"but not in a stuck queue": {true, 0.1, false, 3 * time.Second},
		"another attempt does not": {false, 1, false, 3 * time.Second},
	} {
		onBench(t, Config{}, func(b *bench) {
			claim := atRate("", c.perSecond, Everything)
			for range 10 {
				b.call("ahead", attemptOn(claim))
			}
			a := attemptOn(claim)
			a.AdmitBy, a.Patient = time.Now().Add(3*time.Second), c.patient
			_, err := b.Admit(b.t.Context(), a)
			assert.Equal(b.t, c.admitted, err == nil, name)
			assert.InDelta(b.t, c.waited.Seconds(), a.Waited.Seconds(), 0.01, name)
			b.running.Wait()
		})
	}
}

func TestAPlaceIsHeldUntilItIsReleased(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		capped, a := Claim{Name: Name{Host: "api.test"}, Rules: &Rules{MaxOpen: 1}}, attemptOn()
		a.Request = &needs{claims: []Claim{capped}}
		places, err := b.Admit(b.t.Context(), a)
		require.NoError(b.t, err)
		b.Report(a, limit.Outcome{Succeeded: true})
		b.call("second", attemptOn(capped))
		assert.Equal(b.t, limit.ByOpen, b.state("api.test").HeldBy)
		time.Sleep(5 * time.Second)
		b.Release(places)
		b.admitted(map[string]float64{"second": 5})
	})
}

// stuck is a limiter that always gives one answer.
type stuck struct {
	Limiter
	hold limit.Hold
	err  error
}

func (s stuck) Check(limit.Instant, limit.Demand) (limit.Hold, error) { return s.hold, s.err }
func (s stuck) Status(limit.Instant) limit.Status                     { return limit.Unlimited }

func TestALimiterCanEndACallAtOnce(t *testing.T) {
	for text, limiter := range map[string]stuck{
		"the store is down":          {err: errors.New("the store is down")},
		"until 2000-01-01T01:00:00Z": {hold: limit.Hold{Wait: 60, Reopens: 3600}},
	} {
		onBench(t, Config{Share: func(_, _, _ string, _ *limit.Config, _ func()) Limiter { return limiter }}, func(b *bench) {
			b.started = b.started.UTC()
			_, err := b.Admit(b.t.Context(), attemptOn(atRate("", 1, Everything)))
			assert.ErrorContains(b.t, err, text)
			assert.Zero(b.t, b.Now())
		})
	}
}

func TestWhoHearsARefusal(t *testing.T) {
	empty, some := []limit.Reading{{Limit: 9}}, []limit.Reading{{Limit: 9, Remaining: 5}}
	for name, row := range map[string]struct {
		refusal limit.Outcome
		blamed  Role
	}{
		"a bare one":                 {limit.Outcome{}, Refusals},
		"with a balance left":        {limit.Outcome{Readings: some}, Refusals},
		"with an empty quota":        {limit.Outcome{Readings: empty, BindsScope: true}, Quotas},
		"with a quota of tokens":     {limit.Outcome{Readings: []limit.Reading{{Unit: limit.AllTokens, Limit: 9, Remaining: 5}}}, Quotas},
		"that binds the whole scope": {limit.Outcome{Readings: some, BindsScope: true}, Bans},
	} {
		row.refusal.Result = limit.Refused
		for _, role := range []Role{Quotas, Refusals, Bans} {
			heard := role.hears(row.refusal)
			assert.Equal(t, role == row.blamed, heard.Result == limit.Refused, "%s, role %d", name, role)
			overload := row.refusal
			overload.Result, overload.Overloaded = limit.Charged, true
			assert.Equal(t, role == row.blamed, role.hears(overload).Overloaded, "%s as a 503, role %d", name, role)
			assert.Equal(t, role != Quotas && row.refusal.Readings != nil, (role | Divisions).hears(row.refusal).Divided, "%s, role %d", name, role)
			assert.False(t, heard.Divided)
			assert.Equal(t, role == Quotas && row.refusal.Readings != nil, heard.Readings != nil, "%s, role %d", name, role)
		}
	}
}
