package batch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
)

// till charges from 50 to 100 for each request, and says how much.
type till struct {
	// loseEvery drops one reply in so many.
	loseEvery int

	mu              sync.Mutex
	random          *rand.Rand
	spent, requests int
}

func (s *till) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	cost := 100
	if s.requests++; s.requests > 1 {
		cost -= s.random.IntN(51)
	}
	s.spent += cost
	lost := s.loseEvery > 0 && s.requests%s.loseEvery == 0
	s.mu.Unlock()
	if time.Sleep(time.Second); lost {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(w, `{"cost":%d}`, cost)
}

// field picks one field of the answer, under the name "cost".
type field string

func (f field) Rules() string { return string(f) }

func (f field) Read(a batch.Answer) batch.Reading {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(a.Body, &fields)
	if fields[string(f)] == nil {
		return batch.Reading{}
	}
	return batch.Reading{Picks: map[string][]json.RawMessage{"cost": {fields[string(f)]}}}
}

func withBudget(t *testing.T, budget float64) (*rig, *till) {
	server := &till{random: rand.New(rand.NewPCG(3, 4))}
	r := newRig(t, server, unpaced())
	r.config.Reader, r.config.Budgets = field("cost"), map[string]float64{"cost": budget}
	return r, server
}

func (s *till) requireJustUnder(t *testing.T, budget int) {
	require.LessOrEqual(t, s.spent, budget)
	require.Greater(t, s.spent, budget*95/100)
}

func TestAJobStopsJustShortOfItsBudgetOverAllRuns(t *testing.T) {
	for _, pack := range []*batch.Pack{nil, {Items: 3}} {
		synctest.Test(t, func(t *testing.T) {
			r, server := withBudget(t, 0)
			r.config.Pack = pack
			for _, budget := range []int{10_000, 10_000, 25_000} {
				r.config.Budgets["cost"] = float64(budget)
				started := time.Now()
				assert.ErrorIs(t, r.run(numbered(1200)...).err, batch.ErrBudget)
				server.requireJustUnder(t, budget)
				assert.Less(t, time.Since(started), 20*time.Second, "requests still go together")
			}
			assert.Equal(t, map[string]float64{"cost": float64(server.spent)}, openJob(t, r).Totals())
		})
	}
}

func TestAnUnknownRequestCountsAtTheLargestValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := withBudget(t, 20_000)
		server.loseEvery = 10
		assert.Greater(t, r.run(numbered(500)...).counts[batch.Unknown], 20)
		server.requireJustUnder(t, 20_000)
	})
}

func TestWorkersKeepOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := withBudget(t, 30_000)
		c := newCrew(r, numbered(800))
		for _, w := range []*worker{c.start(), c.start(), c.start(), c.start()} {
			assert.ErrorIs(t, w.wait().err, batch.ErrBudget)
		}
		server.requireJustUnder(t, 30_000)
	})
}

func TestABudgetThatNoAnswerFeedsStopsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := withBudget(t, 1e9)
		r.config.Reader = field("mistyped")
		assert.ErrorContains(t, r.run(numbered(100)...).err, `no number for the pick "cost"`)
		assert.Equal(t, 10, server.requests)
	})
}

func TestALateBudgetCountsWhatWasSpentBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := withBudget(t, 5000)
		budgeted, items := r.config, numbered(200)
		r.config.Reader, r.config.Budgets = nil, nil
		r.run(items[160:]...)
		r.config = budgeted
		require.ErrorIs(t, r.run(items...).err, batch.ErrBudget)
		assert.LessOrEqual(t, server.spent, 5000, "the items that were done come last in the input")
	})
}
