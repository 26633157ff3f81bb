package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

// inSecond counts the requests that arrived in the second that begins at from.
func (s *script) inSecond(from time.Duration) (count int) {
	for _, arrived := range s.seen() {
		if arrived.at >= from && arrived.at < from+time.Second {
			count++
		}
	}
	return count
}

func TestRamp(t *testing.T) {
	const second = time.Second
	flood := func(t *testing.T, calls int, opts ...client.Option) *script {
		hc, server := scripted(t, opts, ok)
		together(calls, func(int) { send(hc, get) })
		return server
	}

	virtually(t, "a lone call is never delayed", func(t *testing.T) {
		hc, server := scripted(t, nil, ok)
		for _, gap := range []time.Duration{0, 10 * time.Millisecond, second, time.Hour} {
			time.Sleep(gap)
			send(hc, post)
		}
		assert.Equal(t, time.Hour+1010*time.Millisecond, server.seen()[3].at)
	})

	virtually(t, "it starts at the floor with no burst, and gains 10 a second", func(t *testing.T) {
		server := flood(t, 700, client.Kard())
		for n := range 5 {
			assert.InDelta(t, 100+10*n, server.inSecond(time.Duration(n)*second), 1)
		}
	})

	virtually(t, "a starting rate grows to the ceiling", func(t *testing.T) {
		server := flood(t, 2300, client.WithStartRate(400), client.WithMaxRate(450))
		assert.InDelta(t, 400, server.inSecond(0), 1)
		assert.InDelta(t, 419, server.inSecond(second), 1)
		assert.InDelta(t, 450, server.inSecond(4*second), 3)
	})

	virtually(t, "it falls by 10 a second when traffic stops", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithStartRate(400)), ok)
		send(hc, get)
		time.Sleep(20 * second)
		together(300, func(int) { send(hc, get) })
		assert.InDelta(t, 195, server.inSecond(20*second), 10)
	})

	virtually(t, "steady traffic earns one burst and no growth", func(t *testing.T) {
		hc, server := scripted(t, with(client.Kard()), ok)
		for range 20 * 60 {
			send(hc, get)
			time.Sleep(50 * time.Millisecond)
		}
		together(600, func(int) { send(hc, get) })
		assert.InDelta(t, 320, server.inSecond(60*second), 10)
		assert.InDelta(t, 110, server.inSecond(61*second), 10)
	})

	virtually(t, "another step and period", func(t *testing.T) {
		server := flood(t, 2500, client.WithRamp(throttle.Ramp{Floor: 5, Growth: 0.5, Period: 5 * time.Minute}))
		for _, arrived := range server.seen()[:1500] {
			assert.Less(t, arrived.at, 5*time.Minute)
		}
		assert.InDelta(t, 300+1000/7.4, server.seen()[2499].at.Seconds(), 1)
	})
}
