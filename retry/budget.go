package retry

import (
	"sync"
	"time"
)

const (
	budgetSize      = 50.0
	budgetPerAnswer = 0.5
	budgetPerSecond = 1.0
)

// budget keeps an outage from being multiplied. Retries of failures draw on
// it; answers and time refill it; refusals leave it alone.
type budget struct {
	mu    sync.Mutex
	drawn float64
	at    time.Time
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
	return true
}

func (b *budget) reward() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drawn = max(0, b.drawn-budgetPerAnswer)
}
