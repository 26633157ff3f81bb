package admit

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// served queues one line for each letter, in order, and returns the order in
// which they have their turns. U is urgent and B is background.
func served(letters string) (turns string) {
	var q queue
	names := map[*line]rune{}
	for order, letter := range letters {
		l := &line{attempts: ranking[*Attempt]{{rank: rank{order: uint64(order)}}}}
		if l.priority = limit.Normal; letter == 'U' {
			l.priority = limit.Urgent
		} else if letter == 'B' {
			l.priority = limit.Background
		}
		names[l] = letter
		q.add(l)
	}
	for l := q.next(); l != nil; l = q.next() {
		q.served(l.priority)
		q.remove(l)
		turns += string(names[l])
	}
	return turns
}

func TestTurns(t *testing.T) {
	nine := strings.Repeat("U", 9)
	for name, row := range map[string]struct{ came, want string }{
		"the oldest call goes first":         {"abcdef", "abcdef"},
		"urgent first, and background last":  {"BBabU", "UabBB"},
		"one turn in ten to a waiting class": {"BB" + nine + nine + "UU", nine + "B" + nine + "BUU"},
		"neither lower class starves":        {"aB" + nine + "UU", nine + "aBUU"},
	} {
		assert.Equal(t, row.want, served(row.came), name)
	}
}

func TestAClassEarnsNoTurnsWhileItIsAway(t *testing.T) {
	var q queue
	for range patience {
		q.served(limit.Urgent)
	}
	for _, priority := range []limit.Priority{limit.Urgent, limit.Background} {
		q.add(&line{lineKey: lineKey{priority: priority}, attempts: ranking[*Attempt]{{}}})
	}
	assert.Equal(t, limit.Urgent, q.next().priority)
}

func TestAnEmptyHeapLetsItsMemoryGo(t *testing.T) {
	var attempts ranking[*Attempt]
	for order := range 2 * spareCapacity {
		attempts.add(&Attempt{rank: rank{order: uint64(order)}})
	}
	for len(attempts) > 0 {
		attempts.remove(attempts[0])
	}
	assert.Zero(t, cap(attempts))
}

// asked counts how often a limiter is checked.
type asked struct {
	Limiter
	times atomic.Int64
}

func (a *asked) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	a.times.Add(1)
	return a.Limiter.Check(now, demand)
}

func TestACallThatJoinsACrowdAsksNoModelAndStillGetsItsTurn(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		claim := atRate("", 100, Everything)
		for range 1 + crowd {
			b.call("ahead", attemptOn(claim))
		}
		b.Gate.mu.Lock()
		s := b.scopes[claim.Name]
		counter := &asked{Limiter: s.limiter}
		s.limiter = counter
		b.Gate.mu.Unlock()
		b.call("last", attemptOn(claim))
		assert.Zero(b.t, counter.times.Load())
		b.admitted(map[string]float64{"ahead": 10, "last": 10.01})
	})
}
