package batch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

type reader struct {
	rules string
	read  func(batch.Answer) batch.Reading
}

func (r reader) Rules() string                     { return r.rules }
func (r reader) Read(a batch.Answer) batch.Reading { return r.read(a) }

// ifHolds gives one verdict on the answers whose body or Location holds text, and another on the rest.
func ifHolds(text string, then, otherwise throttle.Verdict) reader {
	return reader{fmt.Sprint(text, then, otherwise), func(a batch.Answer) batch.Reading {
		if strings.Contains(string(a.Body)+a.Header.Get("Location"), text) {
			return batch.Reading{Verdict: then}
		}
		return batch.Reading{Verdict: otherwise}
	}}
}

// echo answers each request with its own body, and counts them.
func echo(requests *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Location", "/made?by="+r.Header.Get("Authorization"))
		_, _ = io.Copy(w, r.Body)
	}
}

func TestTenDoubtedAnswersStopTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(200, `{"ok":false,"error":"no such channel for the-credential"}`), client.WithRate(5, 1))
		got := r.run(numbered(50)...)
		assert.ErrorIs(t, got.err, batch.ErrStopped)
		assert.Equal(t, counts{batch.Unknown: 10, batch.NotSent: 40}, got.counts)
		assert.Regexp(t, `no such channel for \*\*\* \(--done-if`, got.err.Error())
	})
}

func TestNewRulesJudgeStoredAnswersAndSendNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		r := newRig(t, echo(&requests), client.WithKeysHonored())
		items := []batch.Item{item("warned", `{"errors":["late"],"paid":1}`), item("denied", `{"ok":false}`), item("plain", `{}`)}
		outcomes := func(got report) string {
			return fmt.Sprint(got.byID["warned"].Outcome, " ", got.byID["denied"].Outcome, " ", got.byID["plain"].Outcome)
		}
		require.Equal(t, "unknown unknown done", outcomes(r.run(items...)))
		for _, step := range []struct {
			reader batch.Reader
			want   string
		}{
			{ifHolds("paid", throttle.Answered, throttle.Failed), "done unknown unknown"},
			{ifHolds("{", throttle.Hopeless, throttle.Undecided), "unknown rejected unknown"},
			{ifHolds("{", throttle.Answered, throttle.Failed), "done done done"},
		} {
			r.config.Reader = step.reader
			assert.Equal(t, step.want, outcomes(r.review(items...)))
			assert.Equal(t, step.want, outcomes(r.run(items...)))
			r.config.Reader = nil
			assert.Equal(t, step.want, outcomes(r.review(items...)), "it was stored, and the guess does not undo it")
			assert.EqualValues(t, 3, requests.Load())
		}
	})
}

func TestADoubtedAnswerKeepsItsHeadersMasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, doubted := newRig(t, echo(new(atomic.Int64))), item("a", `{"ok":false}`)
		r.run(doubted)
		stored, err := os.ReadFile(r.config.Journal)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(stored, []byte("the-credential")))
		r.config.Reader = ifHolds("/made", throttle.Answered, throttle.Failed)
		assert.Equal(t, counts{batch.Done: 1}, r.run(doubted).counts)
	})
}

func TestAJudgeThatDecidesReplacesTheGuess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		r := newRig(t, echo(&requests))
		assert.Equal(t, counts{batch.Unknown: 1}, r.run(item("a", `{"error":"a"}`)).counts)
		r.options = append(r.options, client.WithJudge(func(int, http.Header, []byte) throttle.Verdict { return throttle.Answered }))
		assert.Equal(t, counts{batch.Done: 2}, r.run(item("a", `{"error":"a"}`), item("b", `{"error":"b"}`)).counts)
		assert.EqualValues(t, 2, requests.Load())
	})
}

func TestNewRulesDoNotLiftAnEarlierAttemptsDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, row := newRig(t, &script{replies: []int{dropped}}), item("a", "{}")
		r.run(row)
		r.handler, r.config.Resend = answering(200, `{"ok":false}`), resendAll
		r.run(row)
		r.config.Reader, r.config.Resend = ifHolds("false", throttle.Hopeless, throttle.Undecided), nil
		assert.Equal(t, counts{batch.Unknown: 1}, r.run(row).counts)
	})
}

func TestAPacksLongAnswerIsJudgedAgainForEachMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(200, `{"pad":"`+strings.Repeat("x", 2000)+`","failed":["e0","e2"]}`))
		r.config.Pack = &batch.Pack{Items: 4}
		items := elements(4, nil)
		got := r.run(items...)
		require.Equal(t, counts{batch.Unknown: 4}, got.counts)
		assert.Contains(t, got.byID["row-e3"].Reason, "--pack-failed")

		r.handler = nil
		slices.Reverse(items)
		for _, name := range []string{"first", "second"} {
			r.config.Reader = reader{name, func(a batch.Answer) (reading batch.Reading) {
				var body struct{ Failed []string }
				require.NoError(t, json.Unmarshal(a.Body, &body))
				for _, id := range body.Failed {
					reading.Failures = append(reading.Failures, batch.Failure{ID: id, Error: []byte("bad")})
				}
				reading.Picks = map[string][]json.RawMessage{name: {[]byte("0"), []byte("1"), []byte("2"), []byte("3")}}
				return reading
			}}
			got = r.run(items...)
			assert.Equal(t, counts{batch.Done: 2, batch.Rejected: 2}, got.counts)
			assert.Equal(t, "bad", got.byID["row-e0"].Message())
			assert.Equal(t, "3", string(got.byID["row-e3"].Picks[name]))
		}
	})
}

func TestPicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		r, row := newRig(t, echo(&requests)), item("a", `12345678901234567890`)
		r.config.Reader = reader{"location", func(a batch.Answer) batch.Reading {
			return batch.Reading{Picks: map[string][]json.RawMessage{"at": {fmt.Appendf(nil, "%q", a.Header.Get("Location"))}, "none": {nil}}}
		}}
		want := map[string]json.RawMessage{"at": []byte(`"/made?by=Bearer ***"`)}
		assert.Equal(t, want, r.run(row).byID["a"].Picks)

		r.config.Reader = reader{"body", func(a batch.Answer) batch.Reading {
			return batch.Reading{Picks: map[string][]json.RawMessage{"id": {a.Body}}}
		}}
		want["id"] = row.Body
		assert.Equal(t, want, r.run(row).byID["a"].Picks)
		r.config.Reader = nil
		assert.Equal(t, want, r.review(row).byID["a"].Picks)
		assert.EqualValues(t, 1, requests.Load())
	})
}

func TestAnIncompleteReadIsPartial(t *testing.T) {
	for reason, handler := range map[string]http.HandlerFunc{
		"first of several pages": answering(200, "[]", "Link", `<?page=2>; rel="next"`),
		"first 1 MiB":            answering(200, strings.Repeat("x", 1<<20+1)),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, handler)
			r.config.Method = http.MethodGet
			for _, got := range []report{r.run(item("a", "")), r.run(item("a", ""))} {
				result := got.byID["a"]
				assert.True(t, result.Outcome == batch.Done && result.Partial && result.Attempts == 1, reason)
				assert.Contains(t, result.Reason, reason)
			}
		})
	}
}

func TestACompressedAnswerIsJudgedAndKeptDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, _ = io.WriteString(writer, `{"error":"the-credential"}`)
		require.NoError(t, writer.Close())
		result := newRig(t, answering(200, zipped.String(), "Content-Encoding", "gzip")).run(item("a", "{}")).byID["a"]
		assert.Equal(t, []any{batch.Unknown, `{"error":"***"}`}, []any{result.Outcome, string(result.Body)})
	})
}
