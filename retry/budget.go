package retry

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	budgetSize      = 50.0
	budgetPerAnswer = 0.5
	budgetPerSecond = 1.0
	// stillServing is how long after an answer a bare 503 is taken for a
	// limiter's and not an outage's. It is short, since it waives the budget.
	stillServing = 2 * time.Second
)

// budget keeps an outage from being multiplied. Retries of failures draw on
// it; answers and time refill it; refusals leave it alone.
type budget struct {
	mu    sync.Mutex
	drawn float64
	at    time.Time
	// answeredAt is when a failure first found an answer before it. Answers
	// only set the flag, which keeps the clock off their path.
	answered   bool
	answeredAt time.Time
	// full says that another answer would change nothing, which keeps the lock off their path too.
	full atomic.Bool
}

func (b *budget) draw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.drawn, b.at = max(0, b.drawn-now.Sub(b.at).Seconds()*budgetPerSecond), now
	if b.drawn+1 > budgetSize {
		return false
	}
	b.drawn++
	b.full.Store(false)
	return true
}

func (b *budget) reward() {
	if b.full.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drawn, b.answered = max(0, b.drawn-budgetPerAnswer), true
	b.full.Store(b.drawn == 0)
}

// lastAnswer is about when a call was last answered, or zero.
func (b *budget) lastAnswer() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.answered {
		b.answered, b.answeredAt = false, time.Now()
		b.full.Store(false)
	}
	return b.answeredAt
}
