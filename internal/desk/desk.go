// Package desk drives a set of models by hand, for their tests.
package desk

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

// Trip is how long Call takes.
const Trip limit.Seconds = 0.05

// Backlog is a call with many behind it.
var Backlog = limit.Demand{Backlog: 50, Priority: limit.Normal}

// Desk is a set and its clock.
type Desk struct {
	*set.Set
	Now limit.Instant
}

// New starts away from time zero, as a real set does.
func New(config limit.Config) *Desk {
	config.WaitLimit = 900
	return &Desk{set.New(100, &config), 100}
}

// Wait is how long the set holds a request now.
func (d *Desk) Wait(demand limit.Demand) float64 { return float64(d.Check(d.Now, demand).Wait) }

// Send waits until the set admits the request.
func (d *Desk) Send(demand limit.Demand) limit.Ticket {
	for wait := d.Wait(demand); wait > 0; wait = d.Wait(demand) {
		d.Now += limit.Instant(wait + 1e-9)
	}
	return d.Spend(d.Now, demand)
}

// Answer reports a response that comes now.
func (d *Desk) Answer(ticket limit.Ticket, result limit.Result, readings ...limit.Reading) {
	d.Observe(d.Now, ticket, limit.Outcome{Result: result, Succeeded: result == limit.Charged, Readings: readings, RoundTrip: d.Now.Sub(ticket.At)})
}

// Call is one request and its response.
func (d *Desk) Call(result limit.Result, readings ...limit.Reading) {
	ticket := d.Send(Backlog)
	d.Now = d.Now.Add(Trip)
	d.Answer(ticket, result, readings...)
}
