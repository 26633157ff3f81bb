package batch_test

import (
	"compress/gzip"
	"io"
	"iter"
	"net/http"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func noryoRig(t *testing.T) (*rig, *testserver.Server) {
	server := testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{})
	return newRig(t, server, client.Noryo()), server
}

func TestItemsAreKnownByContentNotPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		a, b, c := item("", `{"a":1}`), item("", `{"b":1}`), item("", `{"c":1}`)
		assert.Equal(t, 3, r.run(a, a, b).counts[batch.Done])
		assert.ErrorIs(t, r.review(c, b, a, a, a).err, batch.ErrIdenticalItems)
		assert.Equal(t, 5, r.run(c, b, a, a, a).counts[batch.Done])
		assert.Equal(t, map[string]int{`{"a":1}`: 3, `{"b":1}`: 1, `{"c":1}`: 1}, timesApplied(server))
	})
}

func TestAnItemsHeaderIsContent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		a, b := batch.Item{Header: http.Header{"account": {"a"}}}, batch.Item{Header: http.Header{"Account": {"b"}}}
		r.run(a)
		for _, result := range r.run(b, a).byID {
			assert.Equal(t, result.Line == 1, result.SentThisRun)
		}
		assert.Len(t, server.Ledger(), 2)
	})
}

func TestConflictsAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		got := r.run(item("a", "{}"), item("a", "[]"), item("b", "{}"))
		assert.ErrorIs(t, got.err, batch.ErrDuplicate)
		assert.EqualError(t, got.err, `line 2: the id "a" is repeated from line 1`)

		r.config.Resend = resendAll
		assert.ErrorIs(t, r.run(item("a", `{"changed":1}`)).err, batch.ErrItemChanged)
		assert.ErrorContains(t, r.run(batch.Item{URL: "//other.test/"}).err, "leads to https://other.test")

		own := http.Header{"Idempotency-Key": {"same"}}
		assert.ErrorIs(t, r.review(batch.Item{ID: "c", Header: own}, batch.Item{ID: "d", Header: own}).err, batch.ErrDuplicate)
		assert.Equal(t, 1, server.Stats().Requests)
	})
}

func TestReviewNamesTheItemAtFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := noryoRig(t)
		var faulty []batch.Result
		r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
			for result, err := range job.Review(stream([]batch.Item{item("a", "{}"), item("a", "{}"), item("b", "{}")})) {
				if err != nil {
					faulty = append(faulty, result)
				}
			}
			return job.Review(stream(nil))
		})
		assert.Equal(t, []batch.Result{{ID: "a", Line: 2}}, faulty)
	})
}

func TestAChangedUnknownItemNeedsTheUsersWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, 422}}
		r := newRig(t, server, client.Noryo(), client.WithMaxAttempts(1))
		r.run(item("a", "{}"))
		assert.ErrorIs(t, r.run(item("a", "[]")).err, batch.ErrItemChanged)

		r.config.Resend = resendAll
		// This 422 may mean that the key was used, with the old content.
		assert.Equal(t, batch.Unknown, r.run(item("a", "[]")).byID["a"].Outcome)
		assert.Equal(t, server.keys[0], server.keys[1])
	})
}

func TestReviewSuspectsAnEditedFinishedItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := noryoRig(t)
		kept, paid, invalid := item("", "{}"), item("", `{"memo":"a"}`), item("", `{"invalid":true}`)
		r.run(kept, paid, invalid)

		mended := r.review(kept, paid, item("", `{"invalid":false}`))
		assert.NoError(t, mended.err)
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 2, batch.NotSent: 1}, mended.counts)

		edited := []batch.Item{kept, item("", `{"memo":"b"}`)}
		assert.ErrorIs(t, r.review(edited...).err, batch.ErrInputEdited)
		r.config.AllowEdits = true
		allowed := r.review(edited...)
		assert.NoError(t, allowed.err)
		assert.Equal(t, 2, allowed.counts[batch.Done], "the absent item is still reported")
	})
}

func TestAJournalBelongsToOneJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := noryoRig(t)
		r.config.URL = target + "/missing"
		assert.Equal(t, 1, r.run(item("a", "{}")).counts[batch.Rejected])
		r.config.URL = target
		assert.Equal(t, 1, r.run(item("a", "{}")).counts[batch.Done], "a mistyped URL can be mended")

		for _, change := range []func(*rig){
			func(r *rig) { r.config.URL = "https://live.test/payments" },
			func(r *rig) { r.config.URL = target + "?live=1" },
			func(r *rig) { r.config.Method = http.MethodPut },
			func(r *rig) { r.config.Name = "another" },
			func(r *rig) { r.options = append(slices.Clone(r.options), client.WithKeyHeader("Request-Id")) },
		} {
			other := *r
			change(&other)
			_, err := other.open()
			assert.ErrorIs(t, err, batch.ErrOtherJob)
		}

		job, err := r.open()
		require.NoError(t, err)
		_, err = r.open()
		assert.ErrorIs(t, err, batch.ErrLocked)
		assert.NoError(t, job.Close())
	})
}

func TestOnlyANamedJobRepeatsItsKeysWithoutAJournal(t *testing.T) {
	for name, applied := range map[string]int{"": 2, "march": 1} {
		synctest.Test(t, func(t *testing.T) {
			r, server := noryoRig(t)
			r.config.Journal, r.config.Name = "", name
			r.run(item("a", "{}"))
			key := r.run(item("a", "{}")).byID["a"].Key
			assert.Len(t, server.Ledger(), applied)
			assert.Equal(t, name != "", key == idempotency.Key(name, "a"))
		})
	}
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	_, err := batch.Open(http.DefaultClient, batch.Config{URL: target})
	assert.ErrorContains(t, err, "client.Wrap")
	for want, config := range map[string]batch.Config{
		"Config.URL":      {URL: "api.test/payments"},
		"negative":        {URL: target, MaxRejected: -1},
		"Idempotency-Key": {URL: target, Header: http.Header{"idempotency-key": {"shared"}}},
	} {
		_, err := (&rig{t: t, config: config}).open()
		assert.ErrorContains(t, err, want)
	}
}

// The fixture pins the file's layout, the content digests and the derived keys.
func TestAJournalOfFormat1Resumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{200}}
		r := newRig(t, server, client.Noryo())
		packed, err := os.Open("testdata/journal-v1.db.gz")
		require.NoError(t, err)
		defer packed.Close()
		unpacked, err := gzip.NewReader(packed)
		require.NoError(t, err)
		content, err := io.ReadAll(unpacked)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(r.config.Journal, content, 0o600))

		got := r.run(fixtureItems()...)
		require.NoError(t, got.err)
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 6, batch.Rejected: 1}, got.counts)
		assert.True(t, got.byID["partial"].Partial)
		assert.Equal(t, 2, got.byID["unknown"].Attempts)
		assert.ElementsMatch(t, []string{idempotency.Key("fixture", "unknown"), idempotency.Key("fixture", "not sent")}, server.keys)
	})
}

func fixtureItems() []batch.Item {
	unnamed := batch.Item{Method: http.MethodPut, URL: "/a?b=c", Header: http.Header{"D": {"e"}}, Body: []byte("{}")}
	return []batch.Item{
		item("done", "{}"), unnamed, unnamed, item("partial", "{}"), item("rejected", "{}"), item("unknown", "{}"), item("not sent", "{}"),
	}
}
