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
)

// budget keeps an outage from being multiplied. Retries of failures draw on
// it; answers and time refill it; refusals leave it alone.
type budget struct {
	// Answers take no lock. answeredAt counts from epoch, and is zero before the first.
	epoch               time.Time
	answers, answeredAt atomic.Int64

	mu    sync.Mutex
	drawn float64
	at    time.Time
}

func (b *budget) draw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	regained := now.Sub(b.at).Seconds()*budgetPerSecond + float64(b.answers.Swap(0))*budgetPerAnswer
	b.drawn, b.at = max(0, b.drawn-regained), now
	if b.drawn+1 > budgetSize {
		return false
	}
	b.drawn++
	return true
}

// now is the time since epoch, which takes half as long to read as time.Now. It is never zero.
func (b *budget) now() time.Duration { return max(1, time.Since(b.epoch)) }

func (b *budget) reward() {
	b.answers.Add(1)
	b.answeredAt.Store(int64(b.now()))
}

// answeredSince says whether any call has been answered after a time.
func (b *budget) answeredSince(since time.Duration) bool {
	return time.Duration(b.answeredAt.Load()) > max(0, since)
}
