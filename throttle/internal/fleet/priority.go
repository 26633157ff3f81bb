package fleet

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// Priority holds across members by one rule: while the fleet has lately had
// calls of a higher priority, a lower one leaves a few tokens untaken. An
// urgent call then finds one at its first visit. The rule lapses while the
// higher priorities use nine tenths of the rate, so that none starves.

const (
	// flowTime is the time over which a priority's rate is averaged.
	flowTime limit.Seconds = 10
	// firstRate is supposed of calls that have just begun. A batch can empty a
	// window long before their true rate is known.
	firstRate = 1.0
	// lately is how long room is left after the last call of a priority.
	lately limit.Seconds = 120
	// floodShare of the rate is the most that is kept for higher priorities.
	floodShare = 0.9
	// urgentTogether urgent calls may follow the first one at once.
	urgentTogether = 2
)

// need is what a member's calls have asked for since its last visit.
type need struct {
	// queued calls wait for this scope, of which urgent are urgent. normal
	// says that a call of normal priority was seen, waiting or not.
	queued, urgent int
	normal         bool
	// used counts the permits spent, by priority. Of those, overdrawn came from no lease.
	used      [limit.Background + 1]int
	overdrawn int
	// patience is the least of the calls that were held, or zero if none had a deadline.
	patience limit.Seconds
	// cost is that of the call that waits first, and spent lists the known costs of those that left.
	cost  limit.Cost
	spent []limit.Cost
}

// ask notes a call at the head of the queue. If it is not held here, those
// behind it wait for some other scope, and permits would only lie idle.
func (n *need) ask(demand limit.Demand, held bool) {
	n.queued, n.cost = 1, demand.Cost
	if held {
		n.queued = max(1, demand.Backlog)
		if demand.Patience > 0 {
			n.patience = min(demand.Patience, cmp.Or(n.patience, limit.Forever))
		}
	}
	n.urgent = min(demand.Urgent, n.queued)
	n.normal = n.normal || demand.Priority == limit.Normal
}

func (n *need) spend(demand limit.Demand) {
	n.queued, n.urgent = 0, 0
	n.used[demand.Priority]++
	if demand.Cost != (limit.Cost{}) {
		n.spent = append(n.spent, demand.Cost)
	}
}

// expected is the calls that may come during the next lease. A closed loop of
// workers queues few calls, however many it could make.
func (n *need) expected() (calls int) {
	for _, used := range n.used {
		calls += 2 * used
	}
	return calls
}

func (n *need) wanted() int { return n.queued + n.expected() }

// rest is the priority at which permits are asked for, beyond the urgent calls that wait.
func (n *need) rest() limit.Priority {
	if n.normal {
		return limit.Normal
	}
	return limit.Background
}

// publish adds a member's calls to the fleet's flows.
func (n *need) publish(l *ledger.Ledger) {
	note := func(flow *ledger.Calls, used int, waiting bool) {
		if used == 0 && !waiting {
			return
		}
		perSecond := rateOf(*flow, l.Clock)
		if !seenLately(*flow, l.Clock) {
			perSecond = min(firstRate, l.Limits.Status(l.Clock).Rate/2)
		}
		*flow = ledger.Calls{Rate: perSecond + float64(used)/float64(flowTime), At: l.Clock}
	}
	note(&l.Urgent, n.used[limit.Urgent], n.urgent > 0)
	note(&l.Normal, n.used[limit.Normal], n.normal)
}

func seenLately(flow ledger.Calls, now limit.Instant) bool {
	return flow.At > 0 && now < flow.At.Add(lately)
}

func rateOf(flow ledger.Calls, now limit.Instant) float64 {
	return flow.Rate * math.Exp(float64(min(0, flow.At.Sub(now))/flowTime))
}

// outranking returns the rate of the calls that a priority must leave room for, if any.
func outranking(l *ledger.Ledger, now limit.Instant, priority limit.Priority) (perSecond float64) {
	for _, flow := range []ledger.Calls{l.Urgent, l.Normal}[:priority] {
		if seenLately(flow, now) {
			perSecond += rateOf(flow, now)
		}
	}
	if perSecond > 0 && perSecond >= floodShare*l.Limits.Status(now).Rate {
		return 0
	}
	return perSecond
}

// hurries says that an urgent call waits, and that such calls are not a flood.
func (m *Member) hurries(now limit.Instant, demand limit.Demand) bool {
	return demand.Urgent > 0 && rateOf(m.view.Urgent, now.Add(m.offset)) < floodShare*m.rate(now)
}
