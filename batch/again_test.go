package batch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestAPackGoesAgainOnlyOnAPromise(t *testing.T) {
	const worked = `{"data":{"a":{"id":1},"b":null},"errors":[{"message":"no"}]}`
	for _, c := range []struct {
		status int
		body   string
		atomic bool
		want   counts
	}{
		{400, "", false, counts{batch.Unknown: 4}},
		{409, "", false, counts{batch.Unknown: 4}},
		{422, "", true, counts{batch.Done: 3, batch.Rejected: 1}},
		{409, "", true, counts{batch.Done: 3, batch.Rejected: 1}},
		{413, "", false, counts{batch.Done: 3, batch.Rejected: 1}},
		{400, worked, true, counts{batch.Unknown: 4}},
		{429, worked, true, counts{batch.Unknown: 4}},
		{400, `{"num_records_imported":3}`, true, counts{batch.Unknown: 4}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				requests.Add(1)
				if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "e2") {
					answering(c.status, c.body)(w, req)
				}
			}))
			r.config.Pack = &batch.Pack{Items: 4, Atomic: c.atomic}
			assert.Equal(t, c.want, r.run(elements(4, nil)...).counts, c)
			assert.Equal(t, c.want[batch.Unknown] > 0, requests.Load() == 1, c)

			// The promise can be made later.
			if r.config.Pack.Atomic = true; c.body == "" {
				assert.Equal(t, counts{batch.Done: 3, batch.Rejected: 1}, r.run(elements(4, nil)...).counts, c)
			}
		})
	}
}

func TestOnlyTheRefusedElementsGoAgainAfterTheirWait(t *testing.T) {
	for perWindow, want := range map[int]counts{30: {batch.Done: 100}, 0: {batch.NotSent: 100}} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			applied, refusedAt, used, start := map[string]int{}, map[string]time.Time{}, map[time.Duration]int{}, time.Now()
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				var sent []element
				assert.NoError(t, json.NewDecoder(req.Body).Decode(&sent))
				mu.Lock()
				defer mu.Unlock()
				var responses []string
				for _, e := range sent {
					assert.GreaterOrEqual(t, time.Since(refusedAt[e.ID]), 7*time.Second)
					status, window := 429, time.Since(start)/(7*time.Second)
					if used[window]++; used[window] <= perWindow {
						status = 201
						applied[e.ID]++
					}
					refusedAt[e.ID] = time.Now()
					responses = append(responses, fmt.Sprintf(`{"id":%q,"status":%d,"headers":{"Retry-After":"7"}}`, e.ID, status))
				}
				fmt.Fprintf(w, `{"responses":[%s]}`, strings.Join(responses, ","))
			}), client.WithWaitLimit(time.Minute))
			r.config.Pack = &batch.Pack{Items: 20, Failures: func(_ int, body []byte) ([]batch.Failure, error) {
				var answer struct{ Responses []batch.Failure }
				err := json.Unmarshal(body, &answer)
				return answer.Responses, err
			}}
			assert.Equal(t, want, r.run(elements(100, nil)...).counts)
			assert.Len(t, applied, want[batch.Done])
			for id, times := range applied {
				require.Equal(t, 1, times, id)
			}
			assert.Less(t, time.Since(start), 6*time.Minute)
		})
	}
}

func TestNamingOneElementDoesNotExcuseTheRest(t *testing.T) {
	for verdict, want := range map[throttle.Verdict]batch.Outcome{
		throttle.Undecided: batch.Done, throttle.Hopeless: batch.Unknown, throttle.Refused: batch.Unknown, throttle.Failed: batch.Unknown,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, answering(200, `{"errors":[{"id":"e0"}]}`))
			r.config.Pack, r.config.Reader = batch.KardPack(3), ifHolds("", verdict, verdict)
			assert.Equal(t, counts{batch.Rejected: 1, want: 2}, r.run(elements(3, nil)...).counts)
		})
	}
}

func TestARefusalOfNamedElementsLeavesTheRestDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(200, `{"errors":[{"id":"e0","status":"429"}]}`), client.WithWaitLimit(time.Second))
		r.config.Pack, r.config.Reader = batch.KardPack(3), ifHolds("429", throttle.Refused, throttle.Undecided)
		assert.Equal(t, counts{batch.NotSent: 1, batch.Done: 2}, r.run(elements(3, nil)...).counts)
	})
}

func TestWhatMayBeTheAccountsStopIsNoRejection(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   counts
	}{
		{402, `{"error":"no balance"}`, counts{batch.NotSent: 2}},
		{402, `{"error":{"type":"card_error"}}`, counts{batch.Rejected: 2}},
		{207, `{"errors":[{"id":"e0","status":"403"},{"id":"e1","status":"403"}]}`, counts{batch.NotSent: 2}},
		{207, `{"errors":[{"id":"e0","status":"403"}]}`, counts{batch.Rejected: 1, batch.Done: 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, answering(c.status, c.body))
			r.config.Pack = batch.KardPack(2)
			assert.Equal(t, c.want, r.run(elements(2, nil)...).counts, c.body)
		})
	}
}

func TestA403IsARejectionOnlyIfTheAccountGoesOnWorking(t *testing.T) {
	for name, c := range map[string]struct {
		forbids func(n int) bool
		want    counts
		stopped bool
	}{
		"here and there":  {func(n int) bool { return n%10 == 8 }, counts{batch.Done: 90, batch.Rejected: 10}, false},
		"from some point": {func(n int) bool { return n >= 5 }, counts{batch.Done: 5, batch.NotSent: 95}, true},
		"near the end":    {func(n int) bool { return n >= 97 }, counts{batch.Done: 97, batch.NotSent: 3}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				n := requests.Add(1)
				if time.Sleep(time.Second); c.forbids(int(n - 1)) {
					w.WriteHeader(http.StatusForbidden)
				}
			}), client.WithRate(5, 1))
			got := r.run(numbered(100)...)
			assert.Equal(t, c.want, got.counts, name)
			assert.Equal(t, c.stopped, got.err != nil, name)
			assert.Equal(t, c.want, r.review(numbered(100)...).counts, name)
		})
	}
}

func TestInsufficientQuotaStopsTheJobOnlyIfItLasts(t *testing.T) {
	for lasts, want := range map[time.Duration]int{50 * time.Second: 100, time.Hour: 20} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			start := time.Now()
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if requests.Add(1) > 20 && time.Since(start) < lasts {
					answering(429, `{"error":{"code":"insufficient_quota"}}`)(w, req)
				}
			}))
			got := r.run(numbered(100)...)
			assert.Equal(t, []int{want, 100 - want}, []int{got.counts[batch.Done], got.counts[batch.NotSent]})
			assert.Equal(t, want < 100, got.err != nil)
			assert.Less(t, requests.Load(), int64(want+50))
			assert.Less(t, time.Since(start), 2*time.Minute)
		})
	}
}
