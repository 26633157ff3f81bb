package client

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

// Hooks observe a client. Any may be nil. They run outside the client's locks
// but on a call's path, so they must be quick and safe for concurrent use.
type Hooks struct {
	// OnWait runs when an attempt that had to queue stops waiting.
	OnWait func(context.Context, throttle.Wait)
	// OnAttempt runs after each attempt.
	OnAttempt func(context.Context, retry.Attempt)
	// OnRateChange runs when a scope's rate has moved.
	OnRateChange func(throttle.RateChange)
	// OnHold runs when a scope has held calls back for a second, when the cause,
	// the limit or the part that others spend has changed much, and when calls go freely again.
	OnHold func(throttle.State)
	// OnStoreChange runs when the store is lost, and when it is back.
	OnStoreChange func(throttle.StoreChange)

	_ [0]func()
}

// WithHooks adds hooks to those already given.
func WithHooks(hooks Hooks) Option {
	return change(func(s *settings) { s.hooks = append(s.hooks, hooks) })
}

func (s *settings) connectHooks() {
	for _, h := range s.hooks {
		s.throttle.OnWait = bothInCall(s.throttle.OnWait, h.OnWait)
		s.retry.OnAttempt = bothInCall(s.retry.OnAttempt, h.OnAttempt)
		s.throttle.OnRateChange = both(s.throttle.OnRateChange, h.OnRateChange)
		s.throttle.OnHold = both(s.throttle.OnHold, h.OnHold)
		s.throttle.OnStoreChange = both(s.throttle.OnStoreChange, h.OnStoreChange)
	}
}

func both[Event throttle.RateChange | throttle.State | throttle.StoreChange](first, second func(Event)) func(Event) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(event Event) { first(event); second(event) }
}

func bothInCall[Event throttle.Wait | retry.Attempt](first, second func(context.Context, Event)) func(context.Context, Event) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(ctx context.Context, event Event) { first(ctx, event); second(ctx, event) }
}

// WithLogger logs waits, rate changes and answers at Debug, other attempts and
// what holds calls back at Info, and the loss of a store at Warn. Without it the client is silent.
func WithLogger(logger *slog.Logger) Option {
	hooks := Hooks{
		OnWait: func(ctx context.Context, w throttle.Wait) {
			logger.DebugContext(ctx, "evenpace: waited", "scope", w.Scope, "duration", w.Duration)
		},
		OnAttempt: func(ctx context.Context, a retry.Attempt) {
			level := slog.LevelInfo
			if a.Outcome == retry.Answered {
				level = slog.LevelDebug
			}
			logger.Log(ctx, level, "evenpace: attempt", "method", a.Method, "host", a.Host, "number", a.Number,
				"outcome", string(a.Outcome), "status", a.Status, "error", a.Err, "duration", a.Duration, "retry_in", a.RetryIn)
		},
		OnRateChange: func(c throttle.RateChange) {
			logger.Debug("evenpace: rate changed", "scope", c.Scope, "from", c.From, "to", c.To)
		},
		OnHold: func(s throttle.State) {
			if s.HeldBy == "" {
				logger.Info("evenpace: calls go freely", "scope", s.Scope)
			} else {
				logger.Info("evenpace: calls are held back", "scope", s.Scope, "by", s.Summary())
			}
		},
		OnStoreChange: func(c throttle.StoreChange) {
			if c.Err != nil {
				logger.Warn("evenpace: store unavailable", "scope", c.Scope, "error", c.Err)
			} else {
				logger.Info("evenpace: store is back", "scope", c.Scope)
			}
		},
	}
	return checked("WithLogger", logger != nil, "the logger is nil", func(s *settings) { s.hooks = append(s.hooks, hooks) })
}

// Monitor takes snapshots of the clients that it is given to with WithMonitor.
// Its zero value is ready, and it is safe for concurrent use.
type Monitor struct {
	mu     sync.Mutex
	pacers []*throttle.Transport
	counts Snapshot
}

// Snapshot is a Monitor's view at one moment. Counts run from the start.
type Snapshot struct {
	// Scopes describes each limit in use, and what holds its calls back.
	Scopes []throttle.State
	// Sent counts the attempts that left. Of those, Refused were turned away
	// by a limiter, and Failed ended in a 408, a 5xx or no response.
	Sent, Refused, Failed int64
	// Retried counts the attempts after a call's first.
	Retried int64
	// Waited is the time that all calls together have spent queueing.
	Waited time.Duration

	_ [0]func()
}

// WithMonitor lets monitor take snapshots of the client.
func WithMonitor(monitor *Monitor) Option {
	return checked("WithMonitor", monitor != nil, "the monitor is nil", func(s *settings) {
		s.monitors = append(s.monitors, monitor)
		s.hooks = append(s.hooks, Hooks{OnWait: monitor.countWait, OnAttempt: monitor.countAttempt})
	})
}

// Snapshot returns the state now.
func (m *Monitor) Snapshot() Snapshot {
	m.mu.Lock()
	snapshot, pacers := m.counts, m.pacers
	m.mu.Unlock()
	for _, pacer := range pacers {
		snapshot.Scopes = append(snapshot.Scopes, pacer.States()...)
	}
	return snapshot
}

func (m *Monitor) watch(pacer *throttle.Transport) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pacers = append(m.pacers, pacer)
}

func (m *Monitor) countWait(_ context.Context, wait throttle.Wait) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts.Waited += wait.Duration
}

func (m *Monitor) countAttempt(_ context.Context, attempt retry.Attempt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if attempt.Number > 1 {
		m.counts.Retried++
	}
	switch attempt.Outcome {
	case retry.NotSent:
		return
	case retry.Refused:
		m.counts.Refused++
	case retry.Failed, retry.Unknown:
		m.counts.Failed++
	}
	m.counts.Sent++
}
