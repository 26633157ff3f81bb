package batch_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

// reviewAndRun does as the command does.
func (r *rig) reviewAndRun(ctx context.Context, items ...batch.Item) report {
	return r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
		for _, err := range job.Review(stream(items)) {
			require.NoError(r.t, err)
		}
		return job.Run(ctx, stream(items))
	})
}

func (r *rig) inspect() batch.Status {
	status, err := batch.Inspect(r.config.Journal, nil)
	require.NoError(r.t, err)
	return status
}

func TestInspectSaysWhyARunWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, renews := 20, time.Now().Add(600*time.Second)
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			status := http.StatusOK
			if left--; left < 0 {
				status = http.StatusTooManyRequests
			}
			answering(status, "", "X-RateLimit-Limit", "20", "X-RateLimit-Remaining", fmt.Sprint(max(0, left)),
				"X-RateLimit-Reset", fmt.Sprint(renews.Unix()))(w, r)
		}))
		r.config.MaxConcurrency = 1
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan report)
		go func() { ended <- r.reviewAndRun(ctx, numbered(100)...) }()
		time.Sleep(time.Minute)
		synctest.Wait()

		status := r.inspect()
		assert.True(t, status.Running)
		assert.Equal(t, []int{20, 80, 0}, []int{status.Done, status.NotSent, status.Unknown})
		assert.Equal(t, "the quota to renew", status.Wait.Reason)
		assert.WithinDuration(t, renews, status.Wait.Until, 5*time.Second)

		cancel()
		<-ended
		status = r.inspect()
		assert.Equal(t, []any{false, "", 100}, []any{status.Running, status.Wait.Reason, status.Items()})
	})
}

func TestInspectDoesNotSayThatALiveRunEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(10 * time.Second) }))
		ended := make(chan report)
		go func() { ended <- r.run(numbered(1)...) }()
		time.Sleep(time.Second)
		synctest.Wait()
		status := r.inspect()
		<-ended
		require.Len(t, status.Causes(), 1)
		assert.Equal(t, "no answer has come", status.Causes()[0].Message)
	})
}

func TestInspectCountsAsAReviewDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newBulkRig(t, 5)
		items := elements(12, faults(map[int]string{0: "207", 1: "207", 7: "207", 8: "mute"}))
		r.reviewAndRun(t.Context(), items...)
		status := r.inspect()
		causes := status.Causes()
		require.Len(t, causes, 2, "messages that differ only in an id are one cause")
		assert.Equal(t, []any{207, 3, 400, "something is bad"}, []any{causes[0].Status, causes[0].Count, causes[1].Status, causes[1].Message})

		for _, input := range [][]batch.Item{items[2:], items} {
			r.reviewAndRun(t.Context(), input...)
			status = r.inspect()
			assert.Equal(t, []int{8, len(input) - 8, 0, 12 - len(input)}, []int{status.Done, status.Rejected, status.NotSent, status.Absent})
		}
	})
}

func TestResolve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, dropped, 200, 207, 200}}
		r := newRig(t, server, client.Kard())
		r.config.MaxConcurrency = 1
		before := r.run(numbered(4)...)

		for want, lists := range map[string][2][]string{
			`nothing with the id "9" was ever sent, nor with 1 more`: {{"0", "9"}, {"8"}},
			"both as applied and as not applied":                     {{"0", "1"}, {"1"}},
		} {
			_, err := batch.Resolve(r.config.Journal, lists[0], lists[1])
			assert.ErrorContains(t, err, want)
			assert.Equal(t, 3, r.inspect().Unknown, "all or none")
		}
		changes, err := batch.Resolve(r.config.Journal, []string{"0", "3", "0"}, []string{"1", "2"})
		require.NoError(t, err)
		assert.Len(t, changes, 4)

		got := r.run(numbered(4)...)
		assert.Equal(t, counts{batch.Done: 4}, got.counts)
		assert.False(t, got.byID["3"].Partial)
		assert.Len(t, server.keys, 6)
		assert.Equal(t, before.byID["1"].Key, got.byID["1"].Key, "a key that drew no answer still guards the write")
		assert.NotEqual(t, before.byID["2"].Key, got.byID["2"].Key, "a server would replay the success")

		job, err := r.open()
		require.NoError(t, err)
		defer job.Close()
		_, err = batch.Resolve(r.config.Journal, []string{"0"}, nil)
		assert.ErrorIs(t, err, batch.ErrLocked)
	})
}

func TestNoFlippedBitLetsARunSendAnything(t *testing.T) {
	r, server := newBulkRig(t, 7, client.WithKeysHonored(), client.WithMaxAttempts(1))
	server.lose = func(request int) bool { return request == 2 }
	r.run(elements(40, faults(map[int]string{3: "207", 20: "400", 33: "mute"}))...)
	whole, err := os.ReadFile(r.config.Journal)
	require.NoError(t, err)

	random := rand.New(rand.NewPCG(8, 8))
	for range 400 {
		flipped := bytes.Clone(whole)
		at := random.IntN(len(whole))
		flipped[at] ^= 1 << random.IntN(8)
		require.NoError(t, os.WriteFile(r.config.Journal, flipped, 0o600))
		_, err := r.open()
		require.ErrorIs(t, err, batch.ErrDamaged, "byte %d", at)
	}
}

// The fixture has a pack of each outcome, an item that went alone, and one that
// was resolved. It pins the file's layout and the keys of packs.
func TestAJournalOfFormat2Resumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := newBulkRig(t, 3, client.WithKeysHonored(), client.WithMaxAttempts(1))
		items := elements(10, faults(map[int]string{1: "207"}))
		r.config.MaxConcurrency = 1
		content, err := os.ReadFile("testdata/journal-v2.db")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(r.config.Journal+".old", content, 0o600))
		assert.ErrorIs(t, r.review(items...).err, batch.ErrSameWork, "a new job beside it")
		require.NoError(t, os.WriteFile(r.config.Journal, content, 0o600))
		assert.NoError(t, r.review(items...).err, "the job beside its backup")
		got := r.run(items...)
		assert.Equal(t, counts{batch.Done: 9, batch.Rejected: 1}, got.counts)
		assert.Equal(t, "e1 is bad", got.byID["row-e1"].Message())
		assert.Equal(t, `{"id":1}`, string(got.byID["row-e8"].Body))
		assert.Equal(t, []sentPack{
			{"/payments", "9de8ef13-64aa-587a-b9c2-97c7106dcaf4", `{"data":[{"id":"e3"},{"id":"e4"},{"id":"e5"}]}`},
			{"/payments", "6d814044-9b74-5270-bbd1-fba992a63011", `{"data":[{"id":"e7"},{"id":"e9"}]}`},
		}, server.requests)
	})
}
