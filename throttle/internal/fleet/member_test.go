package fleet

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// world is a store, and the clock of its members.
type world struct {
	t       *testing.T
	started time.Time

	mu    sync.Mutex
	state []byte
	down  bool
	// during runs once, in the middle of the next visit.
	during func()
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(&world{t: t, started: time.Now()}) })
}

func (w *world) now() limit.Instant { return limit.Instant(time.Since(w.started).Seconds()) + 1 }

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) Update(_ context.Context, _ string, _ time.Duration, change func(time.Time, []byte) ([]byte, error)) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		return errSlow
	}
	if w.state, err = change(time.Now().Add(time.Hour), w.state); w.during != nil {
		w.during()
		w.during = nil
	}
	return err
}

func (w *world) member(limits limit.Config) *Member {
	limits.WaitLimit, limits.Slack = 900, 0.025
	return NewMember(Config{Store: w, Limits: limits, Size: 1, Now: w.now, Wake: func() {}, Changed: func(error) {}})
}

var backlog = limit.Demand{Priority: limit.Normal, Backlog: 100}

// send spends what the members may for that long, and returns each one's tickets.
func (w *world) send(length time.Duration, members ...*Member) [][]limit.Ticket {
	tickets := make([][]limit.Ticket, len(members))
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		synctest.Wait()
		for i, m := range members {
			for w.hold(m) == (limit.Hold{}) {
				tickets[i] = append(tickets[i], m.Spend(w.now(), backlog))
			}
		}
	}
	return tickets
}

func (w *world) hold(m *Member) limit.Hold {
	hold, err := m.Check(w.now(), backlog)
	require.NoError(w.t, err)
	return hold
}

var (
	accepted = limit.Outcome{Succeeded: true, RoundTrip: 0.05}
	paused   = limit.Outcome{Result: limit.Refused, RetryAfter: 30, BindsScope: true, RoundTrip: 0.05}
	badRow   = limit.Outcome{Result: limit.Refused, RetryAfter: 30, RoundTrip: 0.05}
)

func TestARefusalDuringAVisit(t *testing.T) {
	for name, c := range map[string]struct {
		outcome     limit.Outcome
		afterOutage bool
		least, most int
	}{
		"a pause lets nothing more leave":   {paused, false, 0, 0},
		"also as the store comes back":      {paused, true, 0, 0},
		"a bad row holds only its own call": {badRow, false, 250, 520},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				m := w.member(limit.Config{Rate: 100, Burst: 10})
				w.set(func() { w.down = c.afterOutage })
				tickets := w.send(time.Second, m)[0]
				for _, ticket := range tickets[1:] {
					m.Observe(w.now(), ticket, accepted)
				}
				w.set(func() { w.down, w.during = false, func() { m.Observe(w.now(), tickets[0], c.outcome) } })
				for pending := true; pending; w.set(func() { pending = w.during != nil }) {
					w.hold(m)
					time.Sleep(time.Millisecond)
					synctest.Wait()
				}
				sent := len(w.send(5*time.Second, m)[0])
				assert.GreaterOrEqual(w.t, sent, c.least)
				assert.LessOrEqual(w.t, sent, c.most)
				settle(w, m)
			})
		})
	}
}

func TestAStatedBalanceCutsALeaseShort(t *testing.T) {
	for remaining, keepsLease := range map[float64]bool{0: false, 900: true} {
		inWorld(t, func(w *world) {
			m := w.member(limit.Config{Rate: 100, Burst: 10})
			var tickets []limit.Ticket
			for len(tickets) == 0 || m.lease.usable == 0 {
				tickets = append(tickets, w.send(5*time.Millisecond, m)[0]...)
				synctest.Wait()
			}
			stated := accepted
			stated.Readings = []limit.Reading{{Limit: 1000, Remaining: remaining, Reset: 60, Precision: 1}}
			m.Observe(w.now(), tickets[0], stated)
			assert.Equal(w.t, keepsLease, m.lease.usable > 0, "with %v left", remaining)
			settle(w, m)
		})
	}
}

// settle lets the members come to rest, though their requests are never answered.
func settle(w *world, members ...*Member) {
	for _, m := range members {
		m.mu.Lock()
		m.inFlight = 0
		m.mu.Unlock()
	}
	time.Sleep(time.Minute)
}

func TestALongClosureReachesEveryMember(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.member(limit.Config{Rate: 100, Burst: 10}), w.member(limit.Config{Rate: 100, Burst: 10})
		reopens := w.now().Add(3600)
		for range 40 {
			for _, ticket := range w.send(50*time.Millisecond, first)[0] {
				first.Observe(w.now(), ticket, limit.Outcome{Result: limit.Refused, RetryAfter: reopens.Sub(w.now()), RoundTrip: 0.05})
			}
		}
		assert.Empty(w.t, w.send(50*time.Millisecond, second)[0])
		for _, m := range []*Member{first, second} {
			assert.InDelta(w.t, float64(reopens), float64(w.hold(m).Reopens), 1, "on the caller's clock")
		}
		settle(w, first, second)
	})
}

func TestMembersWithDifferentOptions(t *testing.T) {
	kard := limit.RampRule{Floor: 100, Growth: 0, Period: 1}
	slow, fast := limit.Config{Rate: 5, Burst: 20}, limit.Config{Rate: 50, Burst: 1}
	for name, c := range map[string]struct {
		members []limit.Config
		// The first members send at most first between them in 10 s, and all of them about total.
		firstMembers int
		first, total float64
	}{
		"two share a rate that a third lacks": {[]limit.Config{slow, slow, {Ramp: kard}}, 2, 70, 1070},
		"two share a ceiling":                 {[]limit.Config{{MaxRate: 10}, {MaxRate: 10}, {Ramp: kard}}, 2, 101, 1100},
		"the higher rate is shared":           {[]limit.Config{slow, fast}, 1, 70, 500},
		"the higher ceiling is shared":        {[]limit.Config{{MaxRate: 5}, {MaxRate: 50}}, 1, 51, 500},
		"a ramp outlives a member without it": {[]limit.Config{{Ramp: kard}, {Ramp: kard}, fast}, 2, 1001, 1500},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var members []*Member
				for _, config := range c.members {
					members = append(members, w.member(config))
				}
				var first, total float64
				for i, tickets := range w.send(10*time.Second, members...) {
					if total += float64(len(tickets)); i < c.firstMembers {
						first = total
					}
				}
				assert.LessOrEqual(w.t, first, c.first)
				assert.InEpsilon(w.t, c.total, total, 0.1)
				settle(w, members...)
			})
		})
	}
}

func TestAMemberHeldElsewhereHoardsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		held := w.member(limit.Config{Rate: 100, Burst: 100})
		w.hold(held)
		for range 20 {
			// Check says yes, and another scope says no.
			time.Sleep(50 * time.Millisecond)
			w.hold(held)
		}
		synctest.Wait()
		l, err := ledger.Decode(w.state)
		require.NoError(w.t, err)
		assert.LessOrEqual(w.t, l.Members[held.id].Holding, 1)
		settle(w, held)
	})
}
