package batch_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestOutcomeOfOneAnswer(t *testing.T) {
	for outcome, replies := range map[batch.Outcome][]int{
		batch.Done:     {200, 201, 204},
		batch.Rejected: {307, 308, 400, 404, 409, 422},
		batch.NotSent:  {401, 403, 429},
		batch.Unknown:  {207, 301, 302, 303, 408, 500, 501, 503, dropped},
	} {
		for _, reply := range replies {
			synctest.Test(t, func(t *testing.T) {
				server := &script{replies: []int{reply}}
				r := newRig(t, server, client.Kard(), client.WithWaitLimit(time.Millisecond))
				result := r.run(item("a", "{}")).byID["a"]
				assert.Equal(t, outcome, result.Outcome, reply)
				assert.Equal(t, max(reply, 0), result.Status)
				assert.Equal(t, []string{result.Key}, server.keys, "one request, and no redirect followed")
				assert.NotContains(t, result.Reason, "the-credential")

				again := r.run(item("a", "{}")).byID["a"]
				assert.Equal(t, outcome == batch.NotSent, again.SentThisRun, reply)
				assert.Len(t, server.keys, again.Attempts)
			})
		}
	}
}

func TestAnswersAfterALostReply(t *testing.T) {
	for reply, want := range map[int]batch.Outcome{
		200: batch.Done, 400: batch.Unknown, 422: batch.Unknown, replayed402: batch.Rejected,
		401: batch.Unknown, 402: batch.Unknown, 403: batch.Unknown, 404: batch.Unknown, 409: batch.Unknown, 429: batch.Unknown,
	} {
		for _, attempts := range []int{1, 4} {
			t.Run(fmt.Sprintf("%d, %d attempts a run", reply, attempts), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					server := &script{replies: []int{dropped, reply}}
					r := newRig(t, server, client.Noryo(), client.WithMaxAttempts(attempts), client.WithWaitLimit(5*time.Second))
					result := r.run(item("a", "{}")).byID["a"]
					if attempts == 1 {
						require.Equal(t, batch.Unknown, result.Outcome)
						result = r.run(item("a", "{}")).byID["a"]
					}
					assert.Equal(t, want, result.Outcome)
					assert.Equal(t, want, r.review(item("a", "{}")).byID["a"].Outcome)
					for _, key := range server.keys {
						assert.Equal(t, result.Key, key)
					}
				})
			})
		}
	}
}

func TestWithoutKeysNoRejectionSettlesALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, 400, 200}}
		r := newRig(t, server, client.Kard())
		r.run(item("a", "{}"))
		assert.False(t, r.run(item("a", "{}")).byID["a"].Pending)
		require.Len(t, server.keys, 1)

		r.config.Resend = resendAll
		assert.Equal(t, batch.Unknown, r.run(item("a", "{}")).byID["a"].Outcome)
		assert.Equal(t, batch.Done, r.run(item("a", "{}")).byID["a"].Outcome)
	})
}

func TestAnOldKeyIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped}}
		r := newRig(t, server, client.Noryo(), client.WithMaxAttempts(1))
		r.config.KeyLifetime = time.Hour
		for _, resent := range []bool{true, true, false} {
			// The age counts from the first attempt, not the latest.
			assert.Equal(t, resent, r.run(item("a", "{}")).byID["a"].SentThisRun)
			time.Sleep(40 * time.Minute)
		}
	})
}

func TestAKeyThatAgesInTheQueueIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, dropped, dropped, 200}}
		r := newRig(t, server, client.WithKeysHonored(), client.WithMaxAttempts(1))
		r.config.KeyLifetime = time.Minute
		r.run(numbered(3)...)
		r.options = append(r.options, client.WithRate(0.01, 1))
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 1, batch.Unknown: 2}, r.run(numbered(3)...).counts)
	})
}

func TestReadsAreAlwaysResent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{replies: []int{dropped, 404}}
		r := newRig(t, server, client.Kard(), client.WithMaxAttempts(1))
		r.config.Method = http.MethodGet
		assert.Equal(t, batch.Unknown, r.run(item("a", "")).byID["a"].Outcome)
		assert.Equal(t, batch.Rejected, r.run(item("a", "")).byID["a"].Outcome)
		assert.Equal(t, []string{"", ""}, server.keys)
	})
}

func TestAMendedItemGetsANewKeyUnlessInDoubt(t *testing.T) {
	for _, replies := range [][]int{{202, 200}, {dropped, 202, 200}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, &script{replies: replies}, client.Noryo())
			r.config.Check = func(status int, _ []byte) (throttle.Verdict, error) {
				return map[int]throttle.Verdict{202: throttle.Hopeless}[status], nil
			}
			rejected := r.run(item("a", `{"n":-1}`)).byID["a"]
			require.Equal(t, batch.Rejected, rejected.Outcome)
			mended := r.run(item("a", `{"n":1}`)).byID["a"]
			assert.Equal(t, batch.Done, mended.Outcome)
			assert.Equal(t, replies[0] == dropped, mended.Key == rejected.Key)
			assert.Equal(t, len(replies), mended.Attempts)
		})
	}
}

func TestResponsesAreBoundedAndHoldNoCredential(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header.Get("Authorization"), " ", r.URL.RawQuery, strings.Repeat(" ", 2<<20))
	}))
	r.config.URL = "https://user:the-password@api.test/payments?token=the-query-token"
	result := r.run(item("a", "{}")).byID["a"]
	assert.True(t, result.Truncated)
	assert.LessOrEqual(t, len(result.Body), 1<<20)
	assert.Equal(t, "Bearer *** token=***", strings.TrimSpace(string(result.Body)))
	assert.Equal(t, result.Body, r.review(item("a", "{}")).byID["a"].Body)

	stored, err := os.ReadFile(r.config.Journal)
	require.NoError(t, err)
	for _, credential := range []string{"the-credential", "the-password", "the-query-token"} {
		assert.False(t, strings.Contains(string(stored), credential), credential)
	}
}
