package route

import (
	"net/http"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// Change is what the gate must do after the table has learned something.
type Change struct {
	// Reroute says that some requests now have other claims.
	Reroute bool
	// From, if set, is a scope whose learned limit belongs to To.
	From, To admit.Name
}

// Learn takes in the outcome of a request, and the division that its response showed, if any.
func (t *Table) Learn(root admit.Name, req *http.Request, outcome limit.Outcome, division *provider.Division) (change Change) {
	refused, divides := outcome.Result == limit.Refused || outcome.Overloaded, division != nil
	for i := range outcome.Readings {
		reading := &outcome.Readings[i]
		divides = divides || namesPartition(reading) || reading.Unit != limit.Requests
	}
	if !divides && !refused && !t.learned.Load() {
		return change
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.servers[root]
	if divides || refused {
		s = t.serverFor(root)
	} else if s == nil {
		return change
	}

	if outcome.Ramped && !s.issuers.proven {
		s.issuers.proven, change.Reroute = true, s.issuers.many
	}
	if !divides && !change.Reroute {
		return t.assignBlame(s, root, req, outcome)
	}
	if change.Reroute = s.learn(req, outcome.Readings, division) || change.Reroute; s.metered {
		t.metered.Store(true)
	}
	return change
}

func (s *server) learn(req *http.Request, readings []limit.Reading, division *provider.Division) (changed bool) {
	if division.Supersedes(s.division) {
		s.division, s.metered, changed = division, s.metered || division.ByModel, true
	}
	maxOpen := 0
	for i := range readings {
		switch reading := &readings[i]; {
		case reading.Unit == limit.OpenRequests:
			if open := int(min(reading.Limit, mostOpen)); maxOpen == 0 || open < maxOpen {
				maxOpen = open
			}
		case reading.Unit != limit.Requests && !s.metered:
			s.metered, changed = true, true
		}
	}
	if maxOpen > 0 && maxOpen != s.maxOpen {
		s.maxOpen, changed = maxOpen, true
	}
	if s.division != nil && s.division.Rotates && len(readings) > 0 && s.accounts.learn(secret.Fingerprint(req), readings[0]) {
		changed = true
	}
	return s.partitions.learn(req, readings) || changed
}

// mostOpen keeps a stated cap within an int.
const mostOpen = 1e9
