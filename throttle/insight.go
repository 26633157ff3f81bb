package throttle

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Wait reports an attempt that had to queue, once it has stopped.
type Wait struct {
	Scope, Host string
	Priority    Priority
	Duration    time.Duration

	_ [0]func()
}

// RateChange reports that a scope's rate has moved by 2% or more. Rates are
// in requests a second, and +Inf where nothing bounds them.
type RateChange struct {
	Scope, Host string
	From, To    float64

	_ [0]func()
}

// StoreChange reports that a scope has lost its Store or, if Err is nil, has it back.
type StoreChange struct {
	Scope, Host string
	Err         error

	_ [0]func()
}

// State describes one scope.
type State struct {
	// Scope holds no credential. Host is that of the scope's first request.
	Scope, Host string
	// Rate is the sustained rate allowed, or +Inf. With a Store it is the fleet's.
	Rate float64
	// Balance is what is left of the tightest stated quota, or -1 if there is none.
	Balance          float64
	Queued, InFlight int
	// Sent and Refused count attempts since the scope was made.
	Sent, Refused int64

	_ [0]func()
}

const notableChange = 0.02

// States returns the state of every scope, ordered by name.
func (t *Transport) States() []State {
	t.mu.Lock()
	now := t.now()
	states := make([]State, 0, len(t.scopes))
	for _, s := range t.scopes {
		status := s.limiter.Status(now)
		states = append(states, State{
			Scope: s.name, Host: s.host, Rate: status.Rate, Balance: status.Balance,
			Queued: s.queue.Len(), InFlight: s.inFlight, Sent: s.sent, Refused: s.refused,
		})
	}
	t.mu.Unlock()
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(a.Scope, b.Scope) })
	return states
}

// Forecast is how long that many more calls should take, on the scope that
// was used last or else on a new one.
func (t *Transport) Forecast(calls int) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	if latest := t.recent.Front(); latest != nil {
		return latest.Value.(*scope).limiter.Forecast(now, calls).Duration()
	}
	return newLocal(now, &t.limits).Forecast(now, calls).Duration()
}

func (s *scope) rateChange(now limit.Instant) (RateChange, bool) {
	from, to := s.reportedRate, s.limiter.Status(now).Rate
	if from == to || math.Abs(to-from) < notableChange*min(from, to) {
		return RateChange{}, false
	}
	s.reportedRate = to
	return RateChange{Scope: s.name, Host: s.host, From: from, To: to}, true
}
