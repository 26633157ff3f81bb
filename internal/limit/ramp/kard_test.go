package ramp_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

var kard = limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: 1}

// server is Kard's rule, with a burst that is a bucket and fills at the allowed rate.
type server struct{ allowed, tokens, admitted, at, tick float64 }

func (s *server) fill(now float64) {
	s.tokens, s.at = min(max(400, s.allowed), s.tokens+(now-s.at)*s.allowed), now
}

func (s *server) admit(now float64) {
	grown := func(rate float64) float64 { return max(1.05*rate, rate+10) }
	for ; s.tick <= now; s.tick++ {
		s.fill(s.tick)
		s.allowed, s.admitted = max(min(max(100, grown(s.admitted)), grown(s.allowed)), s.allowed-10), 0
	}
	s.fill(now)
	s.tokens, s.admitted = s.tokens-1, s.admitted+1
}

// jump offers 400 a second and then 1,200. It returns the least that the server had in hand after the jump.
func jump(at, phase float64) (least float64) {
	d := desk.New(limit.Config{Ramp: kard})
	start := float64(d.Now)
	s, least := server{allowed: 420, tokens: 420, at: start, tick: start + phase}, math.Inf(1)
	for due, after := start, 0; after < 24_000; {
		d.Now = max(d.Now, limit.Instant(due))
		d.Answer(d.Send(desk.Backlog), limit.Charged)
		s.admit(float64(d.Now))
		if due += 1.0 / 1200; due < start+at {
			due += 2.0 / 1200
		} else {
			least, after = min(least, s.tokens), after+1
		}
	}
	return least
}

// After a backlog the rate is still falling when the jump comes.
func TestKardsExampleStaysWithinTheServersBurst(t *testing.T) {
	for at, phase := range map[float64]float64{55.9: 0.75, 70: 0.75, 80.5: 0.3} {
		assert.GreaterOrEqual(t, jump(at, phase), 0.0, "a jump at %v s, with the server's tick at %v", at, phase)
	}
}
