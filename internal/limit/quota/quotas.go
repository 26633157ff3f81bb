package quota

import (
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// forgottenAfter responses in a row that do not name a window, it is taken to guard some other route.
const forgottenAfter = 10

// Quotas is all those of one scope. Each is a model.
type Quotas struct {
	List []*Quota `json:",omitempty"`

	config  *limit.Config
	traffic *limit.Traffic
}

// Attach gives new or decoded quotas their config, and the traffic that they read.
func (all *Quotas) Attach(config *limit.Config, traffic *limit.Traffic) {
	all.config, all.traffic = config, traffic
	for _, q := range all.List {
		q.config, q.traffic = config, traffic
	}
}

// Restart forgets all that one response would tell again, and assumes what the config does.
func (all *Quotas) Restart(now limit.Instant) {
	all.List = slices.DeleteFunc(all.List, func(q *Quota) bool { return !q.measured() })
	if len(all.List) == 0 && all.config.Assume.Limit > 0 {
		all.List = []*Quota{all.newQuota(now, all.config.Assume, 0)}
		all.List[0].search(now)
	}
	all.ForgetHistory()
}

// ForgetHistory drops the evidence that depends on a full count of requests.
func (all *Quotas) ForgetHistory() {
	for _, q := range all.List {
		if q.Bucket != nil {
			q.Bucket.Marks = nil
		}
	}
}

// Learned says that a refill rate has been measured, which no single response would tell again.
func (all *Quotas) Learned() bool { return slices.ContainsFunc(all.List, (*Quota).measured) }

func (q *Quota) measured() bool { return q.Standing == stated.Live && q.Bucket != nil }

// Standing is that of the quota that is best borne out.
func (all *Quotas) Standing() (best stated.Standing) {
	for _, q := range all.List {
		best = max(best, q.Standing)
	}
	return best
}

// Probing says that a window waits for the first answer after its reset.
func (all *Quotas) Probing() bool {
	return slices.ContainsFunc(all.List, func(q *Quota) bool { return q.Window != nil && q.Window.Probing })
}

// Observe hands a response's readings to the quotas that they speak of, and says
// whether an empty quota explains a refusal.
func (all *Quotas) Observe(s *stated.Sighting, outcome limit.Outcome) (explained bool) {
	var named [stated.MostQuotas]bool
	for _, s.Reading = range outcome.Readings {
		q := all.quotaFor(s)
		if q == nil || s.PolicyOnly {
			continue
		}
		if named[slices.Index(all.List, q)] = true; s.Refused {
			q.Sent.TakeBack(1)
		}
		if s.Exhausted() && !q.Believes(s, all.config.WaitLimit, q.expects(s)) {
			explained = explained || q.Doubting
			continue
		}
		q.observe(s)
		explained = explained || s.Refused && s.Exhausted() && q.explains(s, outcome)
	}
	for i, q := range all.List {
		if !named[i] {
			q.miss(s, outcome)
		}
	}
	all.List = slices.DeleteFunc(all.List, func(q *Quota) bool { return q.Window != nil && q.Blind >= forgottenAfter })
	return explained
}

// expects says that an empty reading agrees with our count, and with the earlier resets.
func (q *Quota) expects(s *stated.Sighting) bool {
	return q.Window == nil || s.Reset <= 2*q.Window.Longest && q.Balance.Level(s.Now) <= s.Traffic.InFlight+max(1, q.Limit/10)
}

// explains says whether the quota can be left to deal with a refusal for which it was empty.
func (q *Quota) explains(s *stated.Sighting, outcome limit.Outcome) bool {
	if outcome.BindsScope {
		// It is the provider's own rule, which needs no test.
		q.Setbacks = 0
		return true
	}
	period := limit.TimeFor(q.Limit, q.Balance.Rate())
	if q.Window != nil {
		period = q.Window.Longest
	}
	return !q.Disproved && !q.contested() && outcome.RetryAfter <= period+1
}

// miss takes a response that did not state the quota's balance.
func (q *Quota) miss(s *stated.Sighting, outcome limit.Outcome) {
	if outcome.Succeeded {
		q.Accept(s.Ticket)
		q.Blind++
	}
	// Many servers limit one route, such as their login, and state the limit only there.
	bypassed := q.Window != nil && q.Standing != stated.Assumed && outcome.Succeeded && len(outcome.Readings) == 0
	switch {
	case s.Refused || outcome.Result == limit.Free || bypassed:
		q.Refund(s.Now, 1, s.Ticket.Demand)
	case q.Window != nil:
		q.Lowest--
		q.Window.Probing = q.Window.Probing && (!outcome.Succeeded || s.Ticket.At < q.Window.RenewedAt)
	default:
		q.Lowest--
		q.probeRefill(s.Now)
	}
}

// quotaFor returns the quota on requests that a reading speaks of, or nil to ignore it.
func (all *Quotas) quotaFor(s *stated.Sighting) *Quota {
	i := slices.IndexFunc(all.List, func(q *Quota) bool { return q.Name == s.Name })
	switch {
	case s.Unit != limit.Requests:
		return nil
	case i >= 0:
		if s.PolicyOnly {
			all.List[i].Blind = 0
		}
		return all.List[i]
	case len(all.List) == stated.MostQuotas, s.PolicyOnly && s.Window > limit.LongestReset,
		s.Exhausted() && !new(stated.Trust).Believes(s, all.config.WaitLimit, false):
		return nil
	}
	q := all.newQuota(s.Now, s.Reading, s.Traffic.InFlight+s.Overlapping()+1)
	if s.PolicyOnly {
		// A policy is the provider's own word, and no reading will come to bear it out.
		q.TriedAt = math.MaxFloat32
		q.search(s.Now)
	}
	all.List = append(all.List, q)
	return q
}
