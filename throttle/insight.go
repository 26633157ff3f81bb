package throttle

import (
	"cmp"
	"slices"
	"time"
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

// notableHold is the longest wait that counts as ordinary pacing.
const notableHold = time.Second

// State describes one scope. A request may need several, and is counted under one of them.
type State struct {
	// Scope holds no credential. Host is that of the scope's first request.
	Scope, Host string
	// Rate is the sustained rate allowed, or +Inf. With a Store it is the fleet's.
	Rate float64
	// Balance is what is left of the tightest stated quota on requests, or -1 if there is none.
	Balance          float64
	Queued, InFlight int
	// Quotas are all that the server has stated, in whatever unit.
	Quotas []QuotaState
	// Sent and Refused count attempts since the scope was made.
	Sent, Refused int64
	// HeldBy says in a word or two, such as "quota" or "refusal", why calls are
	// queued and none will leave within a second. HeldUntil is when the next
	// may, or zero if that waits on a response. Otherwise both are empty.
	HeldBy    string
	HeldUntil time.Time

	_ [0]func()
}

// QuotaState describes one quota that a server has stated.
type QuotaState struct {
	// Name tells apart the quotas of one scope. It is the server's name for it, or that of its header.
	Name string
	// Unit is "requests", "tokens", "input-tokens", "output-tokens", "points" or "bytes".
	Unit string
	// Remaining is the client's own count, with the calls in flight taken off.
	Limit, Remaining float64

	_ [0]func()
}

// States returns the state of every scope, ordered by name.
func (t *Transport) States() []State {
	scopes := t.gate.States()
	states := make([]State, len(scopes))
	for i, s := range scopes {
		states[i] = State{
			Scope: s.Scope, Host: s.Host, Rate: s.Rate, Balance: s.Balance,
			Queued: s.Queued, InFlight: s.InFlight, Sent: s.Sent, Refused: s.Refused,
		}
		for _, q := range s.Quotas {
			unit := cmp.Or(string(q.Unit), "requests")
			states[i].Quotas = append(states[i].Quotas, QuotaState{Name: q.Name, Unit: unit, Limit: q.Limit, Remaining: q.Remaining})
		}
		if s.HeldUntil.IsZero() || time.Until(s.HeldUntil) > notableHold {
			states[i].HeldBy, states[i].HeldUntil = string(s.HeldBy), s.HeldUntil
		}
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(a.Scope, b.Scope) })
	return states
}

// Forecast is how long that many more calls should take, on the scopes that
// were used last or else on a new one.
func (t *Transport) Forecast(calls int) time.Duration { return t.gate.Forecast(calls, &t.limits) }
