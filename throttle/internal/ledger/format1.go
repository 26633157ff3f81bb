package ledger

import (
	"cmp"
	"encoding/json"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/cost"
	"github.com/evenpace-go/evenpace/internal/limit/known"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
	"github.com/evenpace-go/evenpace/internal/limit/quota"
	"github.com/evenpace-go/evenpace/internal/limit/ramp"
	"github.com/evenpace-go/evenpace/internal/limit/set"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// format1 is the conclusions in a state of format 1: the ramp, the balances, a
// pause and a learned rate. The rest was evidence, which is soon gathered again,
// and the seats of members that cannot read what replaces it.
type format1 struct {
	Clock, Born limit.Instant
	Skew        limit.Seconds
	Limits      *struct {
		Ramp *struct {
			pacer1
			NextStep      limit.Instant
			Used, Refused float64
			Flowing       bool
		}
		Known, Ceiling *pacer1
		Published      *struct{ Sent []known.Batch }
		Quotas         []quota1
		Costs          []cost1
		Learner        *struct {
			Estimate    float64
			PausedUntil limit.Instant
			Search      struct {
				Closure struct{ ProbeAt limit.Instant }
			}
		}
		PausedUntil limit.Instant
	}
}

type pacer1 struct {
	Tokens limit.Tokens
	Burst  float64
}

func (p *pacer1) pacer() limit.Pacer { return limit.Pacer{Tokens: p.Tokens, Burst: p.Burst} }

type quota1 struct {
	Name                string
	Limit, Remaining    float64
	Balance             limit.Tokens
	Read, Live, Sliding bool
	Sent                [][2]float64
	// A fixed window has no Bucket, and a quota that states no reset no Window.
	Bucket *struct {
		Guessed bool
		Trickle limit.Tokens
	}
	Window *struct {
		Length, Longest limit.Seconds
		ResetAt         limit.Instant
	}
}

type cost1 struct {
	Name                          string
	Unit                          limit.Unit
	Limit, Price, Typical, Margin float64
	Renewal                       int
	Balance                       limit.Tokens
	Length                        limit.Seconds
	ResetAt                       limit.Instant
}

// fromFormat1 returns a ledger with no Limits if the state had none.
func fromFormat1(data []byte) (*Ledger, error) {
	var old format1
	if err := json.Unmarshal(data, &old); err != nil || old.Limits == nil {
		return &Ledger{}, err
	}
	was, s := old.Limits, &set.Set{PausedUntil: old.Limits.PausedUntil}
	if r := was.Ramp; r != nil {
		s.Ramp = &ramp.Ramp{Pacer: r.pacer(), NextStep: r.NextStep, Used: r.Used, Refused: r.Refused, Flowing: r.Flowing}
	}
	if was.Known != nil {
		s.Known = &known.Rate{Pacer: was.Known.pacer()}
	}
	if was.Ceiling != nil {
		s.Ceiling = new(was.Ceiling.pacer())
	}
	if was.Published != nil {
		s.Published = &known.Published{Sent: was.Published.Sent}
	}
	for _, q := range was.Quotas {
		s.Quotas.List = append(s.Quotas.List, q.migrate(old.Clock))
	}
	for _, q := range was.Costs {
		s.Costs = append(s.Costs, &cost.Quota{
			Name: q.Name, Unit: q.Unit, Limit: q.Limit, Refills: q.Renewal == 0, Balance: q.Balance, Margin: q.Margin,
			Pricing: cost.Pricing{Price: q.Price, Typical: q.Typical}, Length: q.Length, ResetAt: q.ResetAt, BornAt: old.Clock,
		})
	}
	if l := was.Learner; l != nil && l.Estimate > 0 {
		s.Learner = learn.FromRate(old.Clock, l.Estimate)
		s.PausedUntil = max(s.PausedUntil, l.PausedUntil, l.Search.Closure.ProbeAt)
	}
	return &Ledger{Version: version, Clock: old.Clock, Skew: old.Skew, Born: old.Born, Members: map[string]Seat{}, Limits: s}, nil
}

func (old *quota1) migrate(now limit.Instant) *quota.Quota {
	q := &quota.Quota{Name: old.Name, Limit: old.Limit, Balance: old.Balance, Trust: stated.Trust{Remaining: old.Remaining}}
	if old.Live {
		q.Standing = stated.Live
	} else if old.Read {
		q.Standing = stated.Stated
	}
	if b, w := old.Bucket, old.Window; w != nil && (b == nil || old.Sliding) {
		if present(q.Balance) {
			q.Balance.Reshape(now, 0, q.Limit)
		}
		q.Window = &quota.Window{Length: w.Length, Longest: cmp.Or(w.Longest, w.Length), ResetAt: w.ResetAt}
	} else if b != nil {
		q.Bucket = &quota.Bucket{Whole: old.Balance.Rate(), Guessed: b.Guessed, Trickle: b.Trickle}
	}
	for _, total := range old.Sent {
		q.Sent = append(q.Sent, stated.Total{At: limit.Instant(total[0]), Spent: total[1]})
	}
	return q
}
