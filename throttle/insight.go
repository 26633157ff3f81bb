package throttle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/throttle/internal/admit"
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

// State describes one scope. A request may need several, and is counted under one of them.
type State struct {
	// Scope is a host, then any account after "/" and any part of its limit
	// after "#". It holds no credential. Host is that of the scope's first request.
	Scope, Host string
	// Rate is the sustained rate allowed, or +Inf. With a Store it is the fleet's.
	Rate float64
	// Limit is the requests a second that the server allows all its callers on
	// the account, as far as that is known, or +Inf. Others is the part of it,
	// from 0 to 1, that a stated balance shows other callers to be spending.
	Limit, Others float64
	// Balance is what is left of the tightest stated quota on requests, or -1 if there is none.
	Balance          float64
	Queued, InFlight int
	// Quotas are all that the server has stated, in whatever unit.
	Quotas []QuotaState
	// Sent and Refused count attempts since the scope was made.
	Sent, Refused int64
	// HeldBy says in a word or two, such as "ramp", "quota" or "refusal", why calls
	// are queued, and is empty if none is. HeldUntil is when the next may leave,
	// if that is known and over a second away.
	HeldBy    string
	HeldUntil time.Time
	// QueueTime is how long the calls that are queued now should take to leave.
	QueueTime time.Duration

	_ [0]func()
}

// Summary says for a person what holds the scope's calls back, or is empty if
// nothing does: "quota, 5 a second, 80% spent by others; 99 queued for 1m39s".
func (s State) Summary() string {
	if s.HeldBy == "" {
		return ""
	}
	text := s.HeldBy
	if !s.HeldUntil.IsZero() {
		text += " until " + s.HeldUntil.Format(time.TimeOnly)
	}
	perSecond := s.Limit
	if math.IsInf(perSecond, 1) {
		perSecond = s.Rate
	}
	if perSecond > 0 && !math.IsInf(perSecond, 1) {
		text += ", " + rateInWords(perSecond)
	}
	if percent := math.Round(100 * s.Others); percent > 0 {
		text += fmt.Sprintf(", %.0f%% spent by others", percent)
	}
	text += fmt.Sprintf("; %d queued", s.Queued)
	if rounded := s.QueueTime.Round(time.Second); rounded > 0 {
		text += " for " + rounded.String()
	}
	return text
}

// rateInWords uses the shortest unit that has a whole request.
func rateInWords(perSecond float64) string {
	count, unit := perSecond, "a second"
	for _, longer := range []string{"a minute", "an hour"} {
		if count < 1 {
			count, unit = 60*count, longer
		}
	}
	if count >= 10 {
		count = math.Round(count)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", count), ".0") + " " + unit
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
func (t *Transport) States() []State { return statesOf(t.gate.States()) }

// Busy is States for the scopes that have calls queued or in flight. Its cost
// does not grow with the number of the others.
func (t *Transport) Busy() []State { return statesOf(t.gate.Busy()) }

// Queued is the number of requests that are waiting, in all scopes.
func (t *Transport) Queued() int { return t.gate.Queued() }

func statesOf(scopes []admit.State) []State {
	states := make([]State, len(scopes))
	for i, s := range scopes {
		states[i] = stateOf(s)
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(a.Scope, b.Scope) })
	return states
}

func stateOf(s admit.State) State {
	state := State{
		Scope: s.Scope, Host: s.Host, Rate: s.Rate, Limit: s.Limit, Others: s.Others, Balance: s.Balance,
		Queued: s.Queued, InFlight: s.InFlight, Sent: s.Sent, Refused: s.Refused,
		HeldBy: string(s.HeldBy), QueueTime: s.QueueTime.Duration(),
	}
	for _, q := range s.Quotas {
		unit := cmp.Or(string(q.Unit), "requests")
		state.Quotas = append(state.Quotas, QuotaState{Name: q.Name, Unit: unit, Limit: q.Limit, Remaining: q.Remaining})
	}
	if s.HeldFor > admit.NotableHold {
		state.HeldUntil = time.Now().Add(s.HeldFor.Duration())
	}
	return state
}

// Forecast is how long that many more calls should take, on the scopes that
// were used last or else on a new one.
func (t *Transport) Forecast(calls int) time.Duration { return t.gate.Forecast(calls, &t.limits) }
