package limit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPublishedCallsNeverExceedAnyStretch(t *testing.T) {
	s := NewSet(0, &Config{Published: PublishedRule{Calls: 10, Per: 60}})
	s.Published.observe(Outcome{RoundTrip: 0.1})
	for _, step := range []struct {
		at              Instant
		wanted, granted int
		wait            Seconds
	}{{0, 4, 4, 0}, {30, 9, 6, 31.3}, {61, 1, 0, 0.3}, {61.5, 9, 4, 29.8}, {200, 11, 10, 61.3}} {
		granted, _, wait := s.Take(step.at, step.wanted, Demand{})
		assert.Equal(t, step.granted, granted, "at %v", step.at)
		assert.InDelta(t, float64(step.wait), float64(wait), 1e-6, "at %v", step.at)
	}
	s.Return(200, 2, Demand{})
	granted, _, _ := s.Take(200, 5, Demand{})
	assert.Equal(t, 2, granted, "unsent requests give their places back")
}

func TestTheFirstRequestGoesAlone(t *testing.T) {
	s := NewSet(0, &Config{MaxOpen: 3, Published: PublishedRule{FirstAlone: true}})
	for _, step := range []struct {
		granted int
		then    Outcome
	}{{1, Outcome{Result: Lost, Failed: true}}, {1, Outcome{Succeeded: true}}, {3, Outcome{Succeeded: true}}, {1, Outcome{}}} {
		granted, ticket, _ := s.Take(1, 9, Demand{})
		assert.Equal(t, step.granted, granted)
		s.Observe(1, ticket, step.then)
	}
}
