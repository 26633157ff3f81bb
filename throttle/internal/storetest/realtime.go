package storetest

import (
	"context"
	"testing"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

// InRealTime returns a wrapper that runs a store outside the suite's virtual time,
// which stands still meanwhile. Inside, a client's timeouts and background work would misbehave.
func InRealTime(t *testing.T) func(throttle.Store) throttle.Store {
	const couriers = 16
	idle := make(chan courier, couriers)
	for range couriers {
		c := courier{make(chan func()), make(chan func())}
		go func() {
			for errand := range c.out {
				errand()
				c.back <- nil
			}
		}()
		idle <- c
		t.Cleanup(func() { close(c.out) })
	}
	return func(store throttle.Store) throttle.Store { return inRealTime{store, idle} }
}

type inRealTime struct {
	store throttle.Store
	idle  chan courier
}

// courier is a goroutine in real time. It runs what comes on out, and hands back what must run in virtual time.
type courier struct{ out, back chan func() }

func (r inRealTime) Update(_ context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) (err error) {
	c := <-r.idle
	defer func() { r.idle <- c }()
	c.out <- func() {
		err = r.store.Update(context.Background(), key, ttl, func(now time.Time, state []byte) (next []byte, err error) {
			c.back <- func() { next, err = change(now, state) }
			<-c.out
			return next, err
		})
	}
	for step := <-c.back; step != nil; step = <-c.back {
		step()
		c.out <- nil
	}
	return err
}
