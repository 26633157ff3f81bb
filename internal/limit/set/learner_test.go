package set_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
)

func TestWhichFailuresTheLearnerTakesForRefusals(t *testing.T) {
	guessed := limit.RampRule{Floor: 100, Period: 1, Provisional: true}
	overloaded := limit.Outcome{Failed: true, Overloaded: true, RoundTrip: desk.Trip}
	lost := limit.Outcome{Result: limit.Lost, Failed: true, RoundTrip: desk.Trip}
	timedOut := limit.Outcome{Result: limit.Lost, Failed: true, RoundTrip: 30}
	for name, c := range map[string]struct {
		ramp     limit.RampRule
		answered bool
		outcome  limit.Outcome
		heeded   bool
	}{
		"overload among answers":        {guessed, true, overloaded, true},
		"timeouts among answers":        {guessed, true, timedOut, true},
		"a connection that is lost":     {guessed, true, lost, false},
		"a 500":                         {guessed, true, limit.Outcome{Failed: true}, false},
		"a server never seen to work":   {guessed, false, overloaded, false},
		"a server with a known limiter": {limit.RampRule{Floor: 100, Period: 1}, true, overloaded, false},
	} {
		d := desk.New(limit.Config{Ramp: c.ramp})
		if c.answered {
			d.Call(limit.Charged)
		}
		for range 2 {
			ticket := d.Send(desk.Backlog)
			d.Observe(d.Now, ticket, c.outcome)
		}
		assert.Equal(t, c.heeded, d.Learner.State == learn.Shut || d.Learner.Learned(), name)
	}
}
