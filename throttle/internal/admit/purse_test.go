package admit

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// purse is a limiter that holds an amount, and is refilled by hand. It keeps what it is told.
type purse struct {
	Limiter
	wake func()

	mu       sync.Mutex
	amount   float64
	short    limit.Hold
	err      error
	status   limit.Status
	asked    limit.Demand
	outcomes []limit.Outcome
	left     bool
}

// withPurses gives every scope an empty purse, under its key.
func withPurses(t *testing.T, config Config, test func(*bench, map[string]*purse)) {
	purses := map[string]*purse{}
	config.Share = func(key, _, _ string, _ *limit.Config, wake func()) Limiter {
		purses[key] = &purse{wake: wake, short: limit.Hold{Wait: limit.Forever, Cause: limit.ByQuota}, status: limit.Status{Rate: 100}}
		return purses[key]
	}
	onBench(t, config, func(b *bench) { test(b, purses) })
}

func (p *purse) change(set func()) {
	p.mu.Lock()
	set()
	p.mu.Unlock()
	p.wake()
	synctest.Wait()
}

func (p *purse) add(amount float64) { p.change(func() { p.amount += amount }) }

func (p *purse) Check(_ limit.Instant, demand limit.Demand) (limit.Hold, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asked = demand; demand.Cost.Given > p.amount {
		return p.short, p.err
	}
	return limit.Hold{}, nil
}

func (p *purse) Spend(_ limit.Instant, demand limit.Demand) limit.Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.amount -= demand.Cost.Given
	return limit.Ticket{}
}

func (p *purse) Join(_, _ limit.Instant, demand limit.Demand) limit.Ticket { return p.Spend(0, demand) }

func (p *purse) Observe(_ limit.Instant, _ limit.Ticket, outcome limit.Outcome) {
	p.outcomes = append(p.outcomes, outcome)
}

func (p *purse) Status(limit.Instant) limit.Status         { return p.status }
func (p *purse) Forecast(limit.Instant, int) limit.Seconds { return 0 }

var errLeaving = errors.New("the store is gone")

func (p *purse) Leave(context.Context) error {
	time.Sleep(time.Second)
	p.left = true
	return errLeaving
}

// costing claims an amount of the host's scope, and nothing of any partitions.
func costing(amount float64, partitions ...string) *Attempt {
	claims := []Claim{atRate("", 1, Everything)}
	claims[0].Cost.Given = amount
	for _, partition := range partitions {
		claims = append(claims, atRate(partition, 1, 0))
	}
	return attemptOn(claims...)
}

func TestSmallCallsDoNotStarveALargeOne(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		b.call("large", costing(10))
		purses["api.test"].add(5)
		b.call("small", costing(1))
		b.call("small, in a partition", costing(1, "part"))
		time.Sleep(time.Second)
		purses["api.test"].add(7)
		b.admitted(map[string]float64{"large": 1, "small": 1, "small, in a partition": 1})
	})
}

func TestTheNextCallGoesWhenALargeOneEnds(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		large := costing(10)
		large.AdmitBy = time.Now().Add(time.Second)
		b.within(60, large)
		b.call("after one that gave up", costing(0))
		b.running.Wait()

		b.within(30, costing(10))
		b.call("after one that is late", costing(0))
		p := purses["api.test"]
		p.change(func() { p.short.Wait = 60 })
		b.admitted(map[string]float64{"after one that gave up": 1, "after one that is late": 1})
	})
}

func TestALimitersErrorEndsQueuedCalls(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		queued := b.within(60, costing(1))
		p := purses["api.test"]
		p.change(func() { p.err = errLeaving })
		b.ends(fate{false, 0, 0}, queued)
	})
}

func TestAWitnessNeedsRoomToo(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		refused := costing(0)
		for range refusingRun {
			b.trip(refused, 0, limit.Outcome{Result: limit.Refused})
		}
		b.call("large", costing(10))
		b.call("refused", refused)
		time.Sleep(time.Second)
		purses["api.test"].add(10)
		b.admitted(map[string]float64{"refused": 0, "large": 1})
	})
}

func TestALimiterHearsOfTheBacklog(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		urgent := costing(1)
		urgent.Priority = limit.Urgent
		b.call("normal", costing(1))
		b.call("urgent", urgent)
		p := purses["api.test"]
		assert.Equal(b.t, []int{2, 1}, []int{p.asked.Backlog, p.asked.Urgent})
		p.add(2)
		b.running.Wait()
	})
}
