package otelpace

import (
	"context"
	"errors"
	"math"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

// maxStoreless bounds memory where no reader collects, and so nothing prunes.
const maxStoreless = 10_000

// scopeObserver reports the state of the limits whenever a reader collects.
type scopeObserver struct {
	monitor client.Monitor
	labels  *labeler

	rate, balance, quotaRemaining, quotaLimit metric.Float64ObservableGauge
	queued, inFlight, unavailable             metric.Int64ObservableUpDownCounter

	mu sync.Mutex
	// storeless holds the scopes that have lost their store.
	storeless map[string]bool
}

// reading sums up the scopes that share a label. Its rate and balance are the
// lowest of theirs, and +Inf if they have none.
type reading struct {
	rate, balance                 float64
	queued, inFlight, unavailable int64
	// quotas holds, for each unit, the quota with the least left.
	quotas map[string]throttle.QuotaState
}

func newScopeObserver(meter metric.Meter, labels *labeler) (*scopeObserver, error) {
	var errs error
	gauge := func(name, description, unit string) metric.Float64ObservableGauge {
		instrument, err := meter.Float64ObservableGauge(name, metric.WithDescription(description), metric.WithUnit(unit))
		errs = errors.Join(errs, err)
		return instrument
	}
	count := func(name, description, unit string) metric.Int64ObservableUpDownCounter {
		instrument, err := meter.Int64ObservableUpDownCounter(name, metric.WithDescription(description), metric.WithUnit(unit))
		errs = errors.Join(errs, err)
		return instrument
	}
	o := &scopeObserver{
		labels: labels, storeless: map[string]bool{},
		rate:           gauge("evenpace.rate", "The sustained rate allowed.", "{request}/s"),
		balance:        gauge("evenpace.balance", "What is left of the tightest stated quota on requests.", "{request}"),
		quotaRemaining: gauge("evenpace.quota.remaining", "What is left of the tightest stated quota in each unit.", "{unit}"),
		quotaLimit:     gauge("evenpace.quota.limit", "The size of the tightest stated quota in each unit.", "{unit}"),
		queued:         count("evenpace.queue.depth", "Attempts waiting for their turn.", "{attempt}"),
		inFlight:       count("evenpace.in_flight", "Attempts sent and not yet answered.", "{attempt}"),
		unavailable:    count("evenpace.store.unavailable", "Scopes that cannot reach their store.", "{scope}"),
	}
	_, err := meter.RegisterCallback(o.observe, o.rate, o.balance, o.quotaRemaining, o.quotaLimit, o.queued, o.inFlight, o.unavailable)
	return o, errors.Join(errs, err)
}

func (o *scopeObserver) storeChanged(change throttle.StoreChange) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if change.Err == nil {
		delete(o.storeless, change.Scope)
	} else if len(o.storeless) < maxStoreless {
		o.storeless[change.Scope] = true
	}
}

func (o *scopeObserver) observe(_ context.Context, observer metric.Observer) error {
	for label, r := range o.read() {
		attrs := metric.WithAttributes(label.attributes()...)
		if !math.IsInf(r.rate, 1) {
			observer.ObserveFloat64(o.rate, r.rate, attrs)
		}
		if !math.IsInf(r.balance, 1) {
			observer.ObserveFloat64(o.balance, r.balance, attrs)
		}
		for unit, quota := range r.quotas {
			inUnit := metric.WithAttributes(attribute.String("evenpace.quota.unit", unit))
			observer.ObserveFloat64(o.quotaRemaining, quota.Remaining, attrs, inUnit)
			observer.ObserveFloat64(o.quotaLimit, quota.Limit, attrs, inUnit)
		}
		observer.ObserveInt64(o.queued, r.queued, attrs)
		observer.ObserveInt64(o.inFlight, r.inFlight, attrs)
		observer.ObserveInt64(o.unavailable, r.unavailable, attrs)
	}
	return nil
}

func (o *scopeObserver) read() map[label]*reading {
	o.mu.Lock()
	defer o.mu.Unlock()
	// An evicted scope never says that its store is back, so only live ones are kept.
	storeless := o.storeless
	o.storeless = map[string]bool{}
	readings := map[label]*reading{}
	for _, state := range o.monitor.Snapshot().Scopes {
		key := o.labels.scope(state.Host, state.Scope)
		r := readings[key]
		if r == nil {
			r = &reading{rate: math.Inf(1), balance: math.Inf(1), quotas: map[string]throttle.QuotaState{}}
			readings[key] = r
		}
		r.rate = min(r.rate, state.Rate)
		if state.Balance >= 0 {
			r.balance = min(r.balance, state.Balance)
		}
		for _, quota := range state.Quotas {
			if tightest, seen := r.quotas[quota.Unit]; !seen || quota.Remaining < tightest.Remaining {
				r.quotas[quota.Unit] = quota
			}
		}
		r.queued += int64(state.Queued)
		r.inFlight += int64(state.InFlight)
		if storeless[state.Scope] {
			o.storeless[state.Scope] = true
			r.unavailable++
		}
	}
	return readings
}
