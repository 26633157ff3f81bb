package batch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

func TestA207RejectsTheNamedAndOnlyTheyGoAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := newBulkRig(t, 4)
		got := r.run(elements(10, faults(map[int]string{1: "207", 9: "207"}))...)
		assert.Equal(t, counts{batch.Done: 8, batch.Rejected: 2}, got.counts)
		assert.Len(t, server.requests, 3)
		assert.JSONEq(t, `{"id":"e1","detail":"e1 is bad"}`, string(got.byID["row-e1"].Body))
		assert.Equal(t, "e9 is bad", got.byID["row-e9"].Message())
		done := got.byID["row-e0"]
		assert.Equal(t, []any{207, false, 0}, []any{done.Status, done.Partial, len(done.Body)})

		r.config.Pack = batch.KardPack(7)
		assert.Equal(t, counts{batch.Done: 11}, r.run(elements(11, nil)...).counts)
		assert.JSONEq(t, `{"data":[{"id":"e1"},{"id":"e9"},{"id":"e10"}]}`, server.requests[3].body)
		assert.Len(t, server.requests, 4)
	})
}

func TestWhatAnAnswerSaysOfEachMember(t *testing.T) {
	// The members are a, b, 7 and b again. Each letter is the first of an outcome.
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{202, ``, "dddd"},
		{202, `{"errors":[{"id":"a"}]}`, "rddd"},
		{207, `{"errors":[{"id":"a"},{"id":7},{"id":"a"}]}`, "rdrd"},
		{207, `{"errors":[{"source":{"pointer":"/data/3/attributes/x"}}],"data":{}}`, "dddr"},
		{207, `{"errors":[{"id":"b","source":{"pointer":"/data/1"}}]}`, "drdd"},
		{207, `{"errors":[{"id":"error-5","source":{"pointer":"/data/0"}}]}`, "rddd"},

		{207, `{"errors":[{"id":"a"},{"id":"stranger"}]}`, "ruuu"},
		{207, `{"errors":[{"id":"a"},{"detail":"something"}]}`, "ruuu"},
		{207, `{"errors":[{"id":"a"},{"id":"7"`, "ruuu"},
		{207, `{"errors":[{"id":"a"}]`, "ruuu"},
		{207, `{"errors":[{"id":"b"}]}`, "uuuu"},
		{207, `{"errors":[{"id":"a","source":{"pointer":"/data/2"}}]}`, "uuuu"},
		{207, `{"errors":[{"source":{"pointer":"/data/4"}}]}`, "uuuu"},
		{207, `{"errors":[]}`, "uuuu"},
		{207, `<html>`, "uuuu"},
		{207, ``, "uuuu"},

		{422, `{"errors":[{"id":"a"}]}`, "ruuu"},
		{409, ``, "uuuu"},
		{404, `{"errors":[{"id":"a"}]}`, "rrrr"},
		{207, `{"errors":[{"id":"a","status":"500"},{"id":7,"status":"409"}]}`, "udrd"},
		{207, `{"errors":[{"id":"a","status":"400"},{"id":"a","status":"503"},{"id":7,"status":"401"}]}`, "udnd"},
		{207, "\uFEFF" + `{"errors":[{"id":"a"}]}`, "rddd"},
		{202, `{"errors":[{"id":"a"`, "uuuu"},
		{202, `{}{"errors":[{"id":"a"}]}`, "uuuu"},
		{202, `<html><title>Sign in</title>`, "uuuu"},
		{500, `{"errors":[{"id":"a"}]}`, "uuuu"},
		{401, ``, "nnnn"},
		{429, ``, "nnnn"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, answering(c.status, c.body), client.Kard(), client.WithWaitLimit(time.Millisecond))
			r.config.Journal, r.config.Pack = "", batch.KardPack(4)
			got := r.run(item("0", `{"id":"a"}`), item("1", `{"id":"b"}`), item("2", `{"id":7}`), item("3", `{"id":"b"}`))
			outcomes := ""
			for i := range 4 {
				outcomes += string(got.byID[fmt.Sprint(i)].Outcome[0])
			}
			assert.Equal(t, c.want, outcomes, "%d %s", c.status, c.body)
		})
	}
}

func TestA207ThatTheConnectionCutsShortProvesNothingDone(t *testing.T) {
	r := onLoopback(t, answering(207, `{"errors":[{"id":"e0"}]}`, "Content-Length", "1000"))
	r.config.Pack = batch.KardPack(3)
	got := r.run(elements(3, nil)...)
	assert.Equal(t, counts{batch.Rejected: 1, batch.Unknown: 2}, got.counts)
	assert.Contains(t, got.byID["row-e1"].Reason, "cut short")
}

func TestBadMembersAreFoundAtABoundedCost(t *testing.T) {
	all := func(fault string) func(int) string { return func(int) string { return fault } }
	for name, c := range map[string]struct {
		fault              func(int) string
		namesOne           bool
		rejected, requests int
	}{
		"named":               {faults(map[int]string{3: "400", 150: "400"}), false, 2, 2},
		"named, and a 207":    {faults(map[int]string{3: "400", 150: "207"}), false, 2, 2},
		"one not named":       {faults(map[int]string{77: "mute"}), false, 1, 17},
		"all bad, named":      {all("400"), false, 200, 1},
		"all bad, one a time": {all("400"), true, 200, 200},
		"all bad, none named": {all("mute"), false, 200, 250},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, server := newBulkRig(t, 200)
			r.config.Journal, server.namesOne = "", c.namesOne
			got := r.run(elements(200, c.fault)...)
			require.NoError(t, got.err, name)
			assert.Equal(t, c.rejected, got.counts[batch.Rejected], name)
			assert.Equal(t, 200-c.rejected, got.counts[batch.Done], name)
			assert.Len(t, server.applied, 200-c.rejected, name)
			assert.LessOrEqual(t, len(server.requests), c.requests, name)
			assert.Len(t, server.stored, len(server.requests), "%s: each part has its own key", name)
			for _, result := range got.byID {
				require.LessOrEqual(t, result.Attempts, 10, name)
			}
		})
	}
}

func TestA413SplitsThePackAndShrinksTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := newBulkRig(t, 100)
		r.config.Journal, r.config.MaxConcurrency, server.maxBytes = "", 1, 1000
		huge := item("huge", fmt.Sprintf(`{"id":"huge","pad":%q}`, strings.Repeat("x", 1000)))
		got := r.run(append(elements(2000, nil), huge)...)
		assert.Equal(t, counts{batch.Done: 2000, batch.Rejected: 1}, got.counts)
		assert.Equal(t, 413, got.byID["huge"].Status)
		assert.Less(t, len(server.requests), 55, "splitting each of the 20 packs would take 60")
	})
}

func TestPacksKeepToTheirBytesAndTheirRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := newBulkRig(t, 500)
		r.config.Pack.MaxBytes = len(`{"data":[{"id":"e0"},{"id":"e2"}]}`)
		items := elements(6, nil)
		for i := range items {
			items[i].URL = fmt.Sprint("/users/", i%2)
		}
		assert.Equal(t, counts{batch.Done: 6}, r.run(items...).counts)
		var sent []string
		for _, request := range server.requests {
			sent = append(sent, request.path+request.body)
		}
		assert.ElementsMatch(t, []string{
			`/users/0{"data":[{"id":"e0"},{"id":"e2"}]}`, `/users/1{"data":[{"id":"e1"},{"id":"e3"}]}`,
			`/users/0{"data":[{"id":"e4"}]}`, `/users/1{"data":[{"id":"e5"}]}`,
		}, sent)

		for want, bad := range map[string]batch.Item{
			"the bound is 34": item("a", `{"id":"this one is far too long"}`),
			"one JSON value":  item("a", `{},{}`),
			"bring their own": {Body: []byte("{}"), Header: http.Header{"Idempotency-Key": {"k"}}},
			"no body to pack": {Method: http.MethodGet},
		} {
			assert.ErrorContains(t, r.review(bad).err, want)
		}
		for want, bad := range map[string]*batch.Pack{"from 1 to": {}, "valid JSON": {Items: 1, Prefix: `{"a":"`, Suffix: `"}`}, "in bytes": {Items: 1, MaxBytes: -1}} {
			r.config.Pack = bad
			_, err := r.open()
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestALongAnswerToAPackIsKeptOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(201, strings.Repeat("x", 100_000)))
		r.config.Pack = batch.KardPack(3)
		got := r.run(elements(3, nil)...)
		assert.Len(t, got.byID["row-e0"].Body, 100_000)
		assert.Empty(t, got.byID["row-e1"].Body)
	})
}

func TestA207ThatNamesAllOfAnItemRejectsIt(t *testing.T) {
	for body, want := range map[string]batch.Outcome{
		`{"data":[{"id":"a"}]}`:            batch.Rejected,
		`{"data":{"id":"a"}}`:              batch.Rejected,
		`{"id":"a"}`:                       batch.Rejected,
		`{"data":[{"id":"a"},{"id":"b"}]}`: batch.Done,
		`{"id":"a","lines":[1,2]}`:         batch.Unknown,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, answering(207, `{"errors":[{"id":"a"}]}`), client.Kard())
			result := r.run(item("row", body)).byID["row"]
			assert.Equal(t, want, result.Outcome, body)
			assert.Equal(t, want == batch.Done, result.Partial)
			if r.handler = answering(202, ""); want == batch.Rejected {
				assert.Equal(t, batch.Done, r.run(item("row", `{"mended":true}`)).byID["row"].Outcome)
			}
		})
	}
}
