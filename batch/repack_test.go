package batch_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

// lostPack is a job of four items whose one pack was applied and never answered.
func lostPack(t *testing.T, options ...client.Option) (*rig, *bulk, []batch.Item) {
	r, server := newBulkRig(t, 4, append(options, client.WithMaxAttempts(1))...)
	server.lose, server.honoursKeys = func(request int) bool { return request == 1 }, true
	items := elements(4, faults(map[int]string{2: "207"}))
	require.Equal(t, counts{batch.Unknown: 4}, r.run(items...).counts)
	return r, server, items
}

func TestAnUnknownPackGoesAgainAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server, items := lostPack(t, client.WithKeysHonored())
		r.config.Pack = batch.KardPack(3)
		slices.Reverse(items)
		items = slices.Insert(items, 2, element{ID: "new"}.item())
		assert.Equal(t, counts{batch.Done: 4, batch.Rejected: 1}, r.run(items...).counts)
		assert.Contains(t, server.requests[1:], server.requests[0])
		assert.Equal(t, map[string]int{"e0": 1, "e1": 1, "e3": 1, "new": 1}, server.applied)
	})
}

func TestAnUnknownPackThatCannotBeRebuiltIsHeld(t *testing.T) {
	for name, spoil := range map[string]func(*rig, []batch.Item) []batch.Item{
		"a member has left":       func(_ *rig, items []batch.Item) []batch.Item { return items[1:] },
		"the wrapper has changed": func(r *rig, items []batch.Item) []batch.Item { r.config.Pack.Prefix = `{"data": `; return items },
		"packing is off":          func(r *rig, items []batch.Item) []batch.Item { r.config.Pack = nil; return items },
		"the key is old":          func(_ *rig, items []batch.Item) []batch.Item { time.Sleep(24 * time.Hour); return items },
		"keys are not honoured":   func(r *rig, items []batch.Item) []batch.Item { r.options = nil; return items },
		"a member was resolved": func(r *rig, items []batch.Item) []batch.Item {
			_, err := batch.Resolve(r.config.Journal, []string{"row-e0"}, nil)
			require.NoError(t, err)
			return items
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, server, items := lostPack(t, client.WithKeysHonored())
			result := r.run(spoil(r, items)...).byID["row-e3"]
			assert.Equal(t, []any{batch.Unknown, false}, []any{result.Outcome, result.Pending}, name)
			assert.Len(t, server.requests, 1, name)
		})
	}
}

func TestTheUsersWordSendsPartOfAnUnknownPack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server, items := lostPack(t, client.WithKeysHonored())
		r.config.Resend = func(result batch.Result) bool { return result.ID == "row-e2" }
		items[2] = element{ID: "e2"}.item()
		assert.Equal(t, counts{batch.Done: 1, batch.Unknown: 3}, r.run(items...).counts)
		assert.Equal(t, map[string]int{"e0": 1, "e1": 1, "e2": 1, "e3": 1}, server.applied)
	})
}

func TestRepeatableWritesAreRepackedWhenUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _, items := lostPack(t, client.WithRepeatableWrites())
		assert.Equal(t, counts{batch.Done: 2, batch.Rejected: 1}, r.run(items[1:]...).counts)
	})
}

func TestAnItemThatWasUnknownAloneStaysAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, 200}}
		r := newRig(t, server, client.Noryo(), client.WithMaxAttempts(1))
		r.run(item("a", "{}"))
		r.config.Pack = batch.KardPack(10)
		assert.Equal(t, counts{batch.Done: 1}, r.run(item("a", "{}")).counts)
		assert.Equal(t, server.keys[0], server.keys[1])
	})
}

func TestPackedJobsNeverRepeatOrLoseAWrite(t *testing.T) {
	seeds := uint64(8)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { tryPackedJob(t, seed) })
		})
	}
}

func tryPackedJob(t *testing.T, seed uint64) {
	random, losses, keyed := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1)), seed%2 == 0
	r, server := newBulkRig(t, 1)
	if r.options = []client.Option{client.WithRate(20, 1), client.WithMaxAttempts(1 + random.IntN(2))}; keyed {
		r.options = append(r.options, client.WithKeysHonored())
	}
	server.honoursKeys, server.namesOne, server.maxBytes = keyed, seed%3 == 0, 300
	server.lose = func(int) bool { return losses.IntN(5) == 0 }
	items := elements(80, faults(map[int]string{5: "207", 6: "400", 30: "mute", 31: "207", 50: "400", 70: "mute"}))

	for round := 0; ; round++ {
		require.Less(t, round, 100)
		r.config.Pack, r.config.MaxItems = batch.KardPack(1+random.IntN(30)), random.IntN(2)*40
		random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(1500))*time.Millisecond)
		got := r.runUntil(ctx, items...)
		cancel()
		require.Len(t, got.byID, len(items))

		var found, missing []string
		for i, item := range items {
			id := item.ID[len("row-"):]
			switch times, result := server.applied[id], got.byID[item.ID]; {
			case result.Outcome == batch.Done:
				require.Equal(t, 1, times, id)
			case result.Outcome == batch.Rejected:
				require.Zero(t, times, id)
				require.True(t, result.Pending || strings.Contains(string(item.Body), "fault"), id)
				items[i] = element{ID: id}.item()
			case result.Outcome == batch.NotSent:
				require.Zero(t, times, id)
			case keyed:
				require.True(t, result.Pending, id)
			case times == 0:
				missing = append(missing, item.ID)
			default:
				found = append(found, item.ID)
			}
		}
		if got.counts[batch.Done] == len(items) {
			return
		}
		// The lists are fresh, though the same items may be missing twice.
		_, err := batch.ResolveStore(batch.File(r.config.Journal), batch.Findings{Applied: found, NotApplied: missing, Allow: []error{batch.ErrUsedList}})
		require.NoError(t, err)
	}
}
