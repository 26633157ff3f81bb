package fleet

import "github.com/evenpace-go/evenpace/internal/limit"

// othersMemory is the time over which the other members' rate is averaged.
const othersMemory = 5.0

// Forecast supposes that the members with a queue take turns, and that the
// others go on at their present rate, though never past an equal share.
func (m *Member) Forecast(now limit.Instant, calls int) limit.Seconds {
	m.mu.Lock()
	defer m.mu.Unlock()
	wanted := max(0, calls-m.lease.usable)
	inTurns := wanted
	for id, other := range m.view.Members {
		if id != m.id {
			inTurns += min(other.Waiting, wanted)
		}
	}
	share := 1 / float64(m.members())
	if perSecond := m.rate(now); perSecond > 0 {
		share = max(share, 1-m.lease.othersRate/perSecond)
	}
	fleetCalls := max(inTurns, int(float64(wanted)/share))
	return max(m.view.Limits.Forecast(now.Add(m.offset), fleetCalls), m.own.Forecast(now, calls))
}

// countOthers takes in what the other members have been granted since the last visit.
func (l *lease) countOthers(next limit.Ticket, since limit.Seconds) {
	if since > 0 {
		perSecond := limit.RateOf(next.Number-l.ticket.Number, since)
		l.othersRate = max(0, l.othersRate+(perSecond-l.othersRate)*min(1, float64(since/othersMemory)))
	}
}
