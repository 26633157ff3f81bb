package admit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestReroute(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, found := atRate("", 0.01, Everything), atRate("found", 1, Everything)
		request := &needs{claims: []Claim{host}}
		flying, queued, ended := attemptOn(), attemptOn(), attemptOn(host)
		flying.Request, queued.Request = request, request
		_, err := b.Admit(b.t.Context(), flying)
		require.NoError(b.t, err)
		b.call("queued", queued)
		b.call("with no claims to give", ended)

		request.claims, ended.Request = []Claim{found}, &needs{}
		b.Reroute(host.Name, Name{}, Name{})
		assert.Equal(b.t, []int{0, 1}, []int{b.state("api.test").InFlight, b.state("api.test#found").InFlight})
		time.Sleep(time.Second / 2)

		b.Report(flying, limit.Outcome{Readings: []limit.Reading{{Limit: 60, Remaining: 20, Reset: 600, Precision: 1}}})
		assert.Equal(b.t, []float64{-1, 19}, []float64{b.state("api.test").Balance, b.state("api.test#found").Balance}, "less the call that left after it")
		b.admitted(map[string]float64{"queued": 0, "with no claims to give": 100})
		for _, s := range b.scopes {
			assert.Equal(b.t, []int{0, 0}, []int{s.users, s.waiting}, s.label)
		}
	})
}

func TestARequestInFlightIsChargedToItsNewScope(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		a, found := costing(0), atRate("found", 1, Everything)
		_, err := b.Admit(b.t.Context(), a)
		require.NoError(b.t, err)
		found.Cost.Given = 7
		a.Request = &needs{claims: []Claim{found}}
		b.Reroute(found.Name, Name{Host: "evicted"}, found.Name)
		assert.InDelta(b.t, -7, purses["api.test#found"].amount, 0)
	})
}

// ending is a request that ends while Reroute is asking for its claims.
type ending func()

func (e ending) Claims([]Claim) []Claim { e(); return nil }

func TestAnAttemptIsNotReusedWhileRerouteHoldsIt(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim, receipt := atRate("", 1, Everything), Receipt{Reusable: true}
		a := attemptOn(claim)
		_, err := b.Admit(b.t.Context(), a)
		require.NoError(b.t, err)
		a.Request = ending(func() { receipt = b.Report(a, answered) })
		b.Reroute(claim.Name, Name{}, Name{})
		assert.False(b.t, receipt.Reusable)
	})
}

func TestWhatRefusalsTaughtIsHandedOver(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		host, apart := atRate("", 1000, Everything), atRate("apart", 1000, Everything)
		for range 2 {
			b.trip(attemptOn(host), 0.1, limit.Outcome{Result: limit.Refused, RetryAfter: 30, BindsScope: true})
		}
		from := float64(b.Now())
		b.call("on the host", attemptOn(host))
		b.Reroute(Name{}, host.Name, apart.Name)
		b.call("apart", attemptOn(apart))
		b.running.Wait()
		assert.InDelta(b.t, from, b.at["on the host"], 0.1)
		assert.GreaterOrEqual(b.t, b.at["apart"], from+29)
	})
}
