package batch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

// registry applies each write after a random delay, and keeps the bodies by path in that order.
type registry struct {
	// status, if set, answers in place of a 200 unless it returns zero.
	status func(body string) int

	mu       sync.Mutex
	random   *rand.Rand
	applied  map[string][]string
	requests int
}

func newRegistry() *registry {
	return &registry{random: rand.New(rand.NewPCG(1, 2)), applied: map[string][]string{}}
}

func (s *registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.requests++
	delay := time.Duration(10+s.random.IntN(180)) * time.Millisecond
	s.mu.Unlock()
	time.Sleep(delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status != nil && s.status(string(body)) != 0 {
		w.WriteHeader(s.status(string(body)))
		return
	}
	elements := []json.RawMessage{body}
	if body[0] == '[' {
		_ = json.Unmarshal(slices.Clone(body), &elements)
	}
	for _, element := range elements {
		s.applied[r.URL.Path] = append(s.applied[r.URL.Path], string(element))
	}
}

// versions returns that many writes to each record, with a record's together. A body is the item's id, quoted.
func versions(records, each int, method string) (items []batch.Item) {
	for record := range records {
		for version := range each {
			id := fmt.Sprintf("%d.%03d", record, version)
			items = append(items, batch.Item{ID: id, Method: method, URL: fmt.Sprint("/records/", record), Body: fmt.Appendf(nil, "%q", id)})
		}
	}
	return items
}

func (s *registry) requireInOrder(t *testing.T, records, each int) {
	require.Len(t, s.applied, records)
	for _, bodies := range s.applied {
		require.Len(t, bodies, each)
		require.True(t, slices.IsSorted(bodies), "%v", bodies)
	}
}

func unpaced() client.Option { return client.WithRate(1e6, 1e6) }

func TestChangesToOneRecordGoInOrderAndOthersKeepTheirSpeed(t *testing.T) {
	for _, method := range []string{http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodPost} {
		synctest.Test(t, func(t *testing.T) {
			server, items, started := newRegistry(), versions(40, 5, method), time.Now()
			for i := range items {
				if method == http.MethodPost {
					items[i].Order = items[i].URL
				}
			}
			require.Equal(t, 200, newRig(t, server, unpaced()).run(items...).counts[batch.Done])
			server.requireInOrder(t, 40, 5)
			assert.Less(t, time.Since(started), 2*time.Second, "one at a time takes 20 s")
		})
	}
}

func TestWritesToTheJobsOwnURLAreNotOrdered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, started := newRig(t, newRegistry(), unpaced()), time.Now()
		r.config.Method = http.MethodPut
		require.Equal(t, 100, r.run(numbered(100)...).counts[batch.Done])
		assert.Less(t, time.Since(started), 2*time.Second)
	})
}

func TestAnItemStaysUnsentBehindAnUnknownOneButNotARejectedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, items := newRegistry(), versions(3, 3, http.MethodPatch)
		server.status = func(body string) int { return map[string]int{`"0.000"`: 502, `"1.000"`: 422}[body] }
		r := newRig(t, server, unpaced())
		for range 2 {
			got := r.run(items...)
			assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 1, batch.NotSent: 2, batch.Rejected: 1, batch.Done: 5}, got.counts)
			assert.Contains(t, got.byID["0.002"].Reason, `must follow "0.000"`)
			assert.Empty(t, server.applied["/records/0"])
		}

		server.status, r.config.Resend = nil, func(result batch.Result) bool { return result.Outcome == batch.Unknown }
		r.run(items...)
		assert.Equal(t, []string{`"0.000"`, `"0.001"`, `"0.002"`}, server.applied["/records/0"])
	})
}

func TestAMendedItemDoesNotUndoALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, items := newRegistry(), versions(2, 2, http.MethodPut)
		server.status = func(body string) int { return map[string]int{`"0.000"`: 422, `"1.001"`: 422}[body] }
		r := newRig(t, server, unpaced())
		reviewAndRun := func() report {
			return r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
				for _, err := range job.Review(stream(items)) {
					require.NoError(t, err)
				}
				return job.Run(t.Context(), stream(items))
			})
		}
		reviewAndRun()
		items[0].Body, items[3].Body = []byte(`"mended"`), []byte(`"mended"`)
		assert.Contains(t, reviewAndRun().byID["0.000"].Reason, "move it below")
		assert.Equal(t, map[string][]string{"/records/0": {`"0.001"`}, "/records/1": {`"1.000"`, `"mended"`}}, server.applied)

		items[0], items[1] = items[1], items[0]
		assert.Equal(t, 4, reviewAndRun().counts[batch.Done])
	})
}

func TestPacksKeepOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		r := newRig(t, server, unpaced())
		r.config.Pack = &batch.Pack{Items: 10}
		r.run(versions(4, 50, http.MethodPut)...)
		server.requireInOrder(t, 4, 50)
		assert.Equal(t, 20, server.requests, "items for one URL share a pack")

		server = newRegistry()
		r = newRig(t, server, unpaced())
		r.config.Pack = &batch.Pack{Items: 10}
		items := versions(10, 4, "")
		for i := range items {
			items[i].Order, items[i].URL = items[i].URL, ""
		}
		r.run(items...)
		assert.Equal(t, 4, server.requests, "items that share an Order do not")
		assert.Equal(t, `"0.001"`, server.applied["/payments"][10])
	})
}

func TestARerunTriesTheUntriedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, items := newRegistry(), versions(60, 1, http.MethodPost)
		server.status = func(body string) int {
			if len(body) == len(`"0.000"`) {
				return http.StatusUnauthorized
			}
			return 0
		}
		r := newRig(t, server, unpaced())
		r.config.MaxConcurrency = 1
		assert.ErrorIs(t, r.run(items...).err, batch.ErrStopped)
		assert.Empty(t, server.applied)
		assert.Equal(t, 50, r.run(items...).counts[batch.Done])
	})
}

func TestFewItemsAreInDoubtAtOnceWhereARepeatHarms(t *testing.T) {
	for _, c := range []struct {
		pack, want int
		option     client.Option
	}{{500, 4, unpaced()}, {100, 20, unpaced()}, {1000, 4, unpaced()}, {100, 21, client.WithKeysHonored()}} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			open, most := 0, 0
			change := func(by int) {
				mu.Lock()
				defer mu.Unlock()
				open += by
				most = max(most, open)
			}
			r := newRig(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				change(1)
				time.Sleep(time.Second)
				change(-1)
			}), unpaced(), c.option)
			r.config.Pack, r.config.Journal = &batch.Pack{Items: c.pack}, ""
			r.run(numbered(8000)...)
			assert.Equal(t, c.want, min(most, 21))
		})
	}
}
