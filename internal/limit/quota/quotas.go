package quota

import (
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// commonWait, or less, is asked for too many reasons to be taken for a window's length.
const commonWait limit.Seconds = 2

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
	}
	all.ForgetHistory()
}

// ForgetHistory drops the evidence that depends on a full count of requests.
func (all *Quotas) ForgetHistory() {
	for _, q := range all.List {
		q.Bucket.Marks = nil
	}
}

// Learned says that a refill rate has been measured, which no single response would tell again.
func (all *Quotas) Learned() bool { return slices.ContainsFunc(all.List, (*Quota).measured) }

func (q *Quota) measured() bool { return q.Standing == Live && q.Renewal == Gradually }

// Standing is that of the quota that is best borne out.
func (all *Quotas) Standing() (best Standing) {
	for _, q := range all.List {
		best = max(best, q.Standing)
	}
	return best
}

// Probing says that a window waits for the first answer after its reset.
func (all *Quotas) Probing() bool {
	return slices.ContainsFunc(all.List, func(q *Quota) bool { return q.Window.Phase == Probing })
}

// Observe hands a response's readings to the quotas that they speak of. It says
// whether an empty quota explains a refusal, and how much of the refusal's wait
// is left for the whole scope to obey.
func (all *Quotas) Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) (explained bool, pause limit.Seconds) {
	seen, pause := stated.See(now, ticket, outcome, all.config, all.traffic), outcome.RetryAfter
	var named [stated.MostQuotas]bool
	for _, seen.Reading = range all.readingsOf(now, outcome) {
		q := all.quotaFor(&seen)
		if q == nil {
			continue
		}
		if seen.PolicyOnly {
			q.Window.Unread = 0
			continue
		}
		named[slices.Index(all.List, q)] = true
		if seen.Refused {
			q.Sent.TakeBack(1)
		}
		if !q.doubts(&seen) {
			q.observe(&seen)
		}
		if seen.Refused && seen.Exhausted() {
			explained = true
			if q.restatesWindow(&seen) || q.Doubting {
				pause = 0
			}
		}
	}
	for i, q := range all.List {
		switch {
		case named[i]:
		case outcome.Succeeded && len(outcome.Readings) == 0 && q.Window.Longest > 0 && q.Standing != Assumed:
			q.bypass(now, ticket)
		case seen.Refused || outcome.Result == limit.Free:
			q.Refund(now, 1, ticket.Demand)
		default:
			q.miss(now, ticket)
		}
	}
	all.List = slices.DeleteFunc(all.List, (*Quota).gone)
	return explained, pause
}

// readingsOf supplies the reading that some limiters leave off their refusals. A
// wait of one length, when a window is nearly spent, can only be that window's.
func (all *Quotas) readingsOf(now limit.Instant, outcome limit.Outcome) []limit.Reading {
	if outcome.Result != limit.Refused || len(outcome.Readings) > 0 || outcome.RetryAfter <= commonWait {
		return outcome.Readings
	}
	for _, q := range all.List {
		w := &q.Window
		spent := w.Phase == Probing || q.Balance.Level(now) < 1+widestReserve*q.Limit
		if spent && q.Standing == Live && w.Longest > 0 && outcome.RetryAfter >= w.Length && outcome.RetryAfter <= w.Longest {
			return []limit.Reading{{Name: q.Name, Limit: q.Limit, Reset: min(outcome.RetryAfter, all.config.WaitLimit), Precision: 1}}
		}
	}
	return nil
}

// quotaFor returns the quota on requests that a reading speaks of, or nil to ignore it.
func (all *Quotas) quotaFor(seen *stated.Sighting) *Quota {
	var q *Quota
	if i := slices.IndexFunc(all.List, func(q *Quota) bool { return q.Name == seen.Name }); i >= 0 {
		q = all.List[i]
	}
	// A long hold needs a balance that was seen to count down to it, or else a refusal.
	long := seen.Reset > all.config.WaitLimit || seen.Reset > stated.SurprisingWait && !seen.Refused
	unproven := long && (q == nil || q.Standing != Live && q.Remaining < 1)
	switch {
	case seen.Unit != limit.Requests, seen.Exhausted() && (unproven || seen.Reset > limit.LongestReset):
		return nil
	case q != nil && seen.PolicyOnly && q.Window.Longest == 0:
		return nil
	case q != nil && (q.Renewal != Gradually || q.Window.Longest > 0 || !hasReset(seen.Reading)):
		return q
	case q != nil:
		*q = *all.newQuota(seen.Now, seen.Reading, all.traffic.InFlight)
		return q
	case len(all.List) == stated.MostQuotas || seen.PolicyOnly && seen.Window > limit.LongestReset:
		return nil
	}
	q = all.newQuota(seen.Now, seen.Reading, all.traffic.InFlight+1)
	all.List = append(all.List, q)
	return q
}
