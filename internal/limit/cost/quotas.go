package cost

import (
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// Quotas is all those of one scope. Each is a model.
type Quotas []*Quota

// Observe hands a response's readings to the quotas that they speak of, and says
// whether one was too low for a request that was refused.
func (all *Quotas) Observe(seen *stated.Sighting, outcome limit.Outcome, waitLimit limit.Seconds) (explained bool) {
	for _, q := range *all {
		if seen.Refused || outcome.Result == limit.Free || outcome.Excused && !outcome.Abandoned() {
			q.Refund(seen.Now, 1, seen.Ticket.Demand)
		} else if outcome.Succeeded {
			q.Unnamed++
		}
	}
	for _, seen.Reading = range outcome.Readings {
		if !seen.Unit.IsCost() || seen.PolicyOnly {
			continue
		}
		q, isNew := all.find(seen)
		if q.Unnamed = 0; seen.Remaining < q.estimate(limit.Cost{}) && !q.Believes(seen, waitLimit, q.expects(seen)) {
			continue
		}
		if isNew && len(*all) < stated.MostQuotas {
			*all = append(*all, q)
		}
		explained = q.observe(seen) || explained
	}
	*all = slices.DeleteFunc(*all, func(q *Quota) bool { return q.Unnamed >= forgottenAfter })
	return explained
}

func (all *Quotas) find(seen *stated.Sighting) (q *Quota, isNew bool) {
	if i := slices.IndexFunc(*all, func(q *Quota) bool { return q.Name == seen.Name && q.Unit == seen.Unit }); i >= 0 {
		return (*all)[i], false
	}
	return newQuota(seen), true
}
