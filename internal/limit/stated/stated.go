// Package stated is what the models of a stated balance have in common: a
// reading with its circumstances, and the record of spending that carries it forward.
package stated

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// MostQuotas bounds what a server can make us keep, of each kind.
	MostQuotas = 8
	// sharp figures, this many times their own error, give a rate within 5% each.
	sharp = 20
)

// Sighting is a reading with its circumstances.
type Sighting struct {
	limit.Reading
	Now     limit.Instant
	Ticket  limit.Ticket
	Refused bool
	// RetryAfter is the wait that the refusal asked for, or zero.
	RetryAfter limit.Seconds
	RoundTrip  limit.Seconds
	Traffic    *limit.Traffic
	Counted    Reach
}

// See returns the circumstances of an outcome, to which the caller adds each reading.
func See(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome, config *limit.Config, traffic *limit.Traffic) Sighting {
	s := Sighting{Now: now, Ticket: ticket, Refused: outcome.Result == limit.Refused, RoundTrip: outcome.RoundTrip, Traffic: traffic}
	// A request may leave up to Slack after it was charged.
	transit := min(outcome.RoundTrip, LongestTransit)
	s.Counted.Earliest = ticket.At.Add(-transit/2 - config.Slack/2 - Spacing)
	s.Counted.Latest = max(s.Counted.Earliest, now.Add(-transit-config.Slack))
	if outcome.RetryAfter <= config.WaitLimit {
		s.RetryAfter = outcome.RetryAfter
	}
	return s
}

// Overlapping counts the other requests that were answered while this one was open.
func (s *Sighting) Overlapping() float64 { return max(0, s.Traffic.Settled-s.Ticket.Settled-1) }

// Alone says that there was none, and that the request was accepted.
func (s *Sighting) Alone() bool { return !s.Refused && s.Overlapping() == 0 }

// RefillRate is a bucket's rate as the reading states or implies it, or zero.
func (s *Sighting) RefillRate() float64 {
	if s.Rate == 0 && s.Refills && s.Precision > 0 && s.Reset >= sharp*s.Precision && s.Limit-s.Remaining >= sharp {
		return limit.RateOf(s.Limit-s.Remaining, s.Reset)
	}
	return s.Rate
}

// WindowOutlook takes the calls that do not fit into the present window.
func WindowOutlook(now limit.Instant, beyond, size float64, length limit.Seconds, resetAt limit.Instant) limit.Outlook {
	ahead := limit.Outlook{Rate: limit.RateOf(size, length)}
	if beyond > -1 {
		ahead.BusyUntil = resetAt
	}
	if beyond > 0 {
		ahead.Takes = max(0, resetAt.Sub(now)) + limit.Seconds(math.Ceil(beyond/size)-1)*length
	}
	return ahead
}
