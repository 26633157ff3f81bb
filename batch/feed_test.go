package batch_test

import (
	"context"
	"iter"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
)

func answerAfter(delay time.Duration) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(delay) })
}

// queued yields what is put in a queue, until that is closed.
func queued(queue <-chan batch.Item) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		for item := range queue {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func openJob(t *testing.T, r *rig) *batch.Job {
	job, err := r.open()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, job.Close()) })
	return job
}

func TestAResultComesWhileTheSourceIsSilent(t *testing.T) {
	for pack, within := range map[*batch.Pack]time.Duration{nil: 61 * time.Millisecond, {Items: 100}: 280 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			r, queue, items := newRig(t, answerAfter(50*time.Millisecond), unpaced()), make(chan batch.Item, 1), numbered(5)
			r.config.Pack = pack
			queue <- items[0]
			put, results := time.Now(), 0
			for result, err := range openJob(t, r).Run(t.Context(), queued(queue)) {
				require.NoError(t, err)
				assert.Equal(t, batch.Done, result.Outcome)
				assert.Less(t, time.Since(put), within)
				if results++; results == len(items) {
					close(queue)
					continue
				}
				put = time.Now().Add(time.Minute)
				time.AfterFunc(time.Minute, func() { queue <- items[results] })
			}
			assert.Equal(t, len(items), results)
		})
	}
}

func TestATrickleStillFillsPacksAndLetsThemLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		r := newRig(t, server, unpaced())
		r.config.Pack = &batch.Pack{Items: 1000}
		r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
			return job.Run(t.Context(), func(yield func(batch.Item, error) bool) {
				for _, item := range numbered(1000) {
					time.Sleep(2 * time.Millisecond)
					yield(item, nil)
				}
			})
		})
		assert.InDelta(t, 10, server.requests, 2, "2 s of items, in packs of 200 ms")
	})
}

func TestARunEndsThoughItsSourceIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, queue := openJob(t, newRig(t, answerAfter(0), unpaced())), make(chan batch.Item, 1)
		defer close(queue)
		queue <- item("a", "{}")
		for range job.Run(t.Context(), queued(queue)) {
			break
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var last error
		for _, last = range job.Run(ctx, queued(queue)) {
		}
		assert.ErrorIs(t, last, context.DeadlineExceeded)
	})
}

// The race detector also sees this one fail.
func TestAQuickSourceTakesTurnsWithTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, most, closed := map[string]bool{}, 0, false
		items := func(yield func(batch.Item, error) bool) {
			defer func() { closed = true }()
			for _, item := range numbered(5000) {
				if open[item.ID] = true; !yield(item, nil) {
					return
				}
			}
		}
		r := newRig(t, answerAfter(time.Millisecond), unpaced())
		r.config.MaxConcurrency, r.config.Journal = 10, ""
		for result := range openJob(t, r).Run(t.Context(), items) {
			most = max(most, len(open))
			if delete(open, result.ID); result.ID == "500" {
				break
			}
		}
		assert.Less(t, most, 100, "it reads only a little ahead")
		assert.True(t, closed)
	})
}

func TestAPanicInTheSourceReachesTheCaller(t *testing.T) {
	job := openJob(t, newRig(t, answerAfter(0)))
	assert.PanicsWithValue(t, "broken", func() {
		for range job.Run(t.Context(), func(func(batch.Item, error) bool) { panic("broken") }) {
		}
	})
}
