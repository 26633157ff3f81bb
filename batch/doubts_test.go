package batch_test

import (
	"iter"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

// rows reads "id=body" or a bare body from each word. The server rejects the body "bad".
func rows(text string) (items []batch.Item) {
	for word := range strings.FieldsSeq(text) {
		id, body, named := strings.Cut(word, "=")
		if !named {
			id, body = "", word
		}
		items = append(items, item(id, `{"invalid":`+map[bool]string{true: "true", false: "false"}[body == "bad"]+`,"n":"`+body+`"}`))
	}
	return items
}

func TestWhatAChangedInputMeans(t *testing.T) {
	const long = "1234567890123456789"
	for name, change := range map[string]struct {
		sent, next string
		limit      int
		want       error
	}{
		"reordered":                  {sent: "a b c", next: "c a b", want: batch.ErrInputEdited},
		"reordered, and resumed":     {sent: "a b c", limit: 1, next: "c a b"},
		"ids: reordered":             {sent: "1=a 2=b", next: "2=b 1=a"},
		"resumed":                    {sent: "a b c", limit: 1, next: "a b c"},
		"mended":                     {sent: "a bad", next: "a b"},
		"a failure dropped":          {sent: "a bad", next: "a"},
		"edited":                     {sent: "a b", next: "a c", want: batch.ErrInputEdited},
		"added to":                   {sent: "a b", next: "a b c", want: batch.ErrInputEdited},
		"cut":                        {sent: "a b", next: "a", want: batch.ErrInputEdited},
		"mended and added to":        {sent: "a bad", next: "a b c", want: batch.ErrInputEdited},
		"another file, begun alike":  {sent: "a b c", limit: 1, next: "a d e", want: batch.ErrInputEdited},
		"changed before any success": {sent: "bad", next: "a b"},
		"doubled":                    {next: "a b a", want: batch.ErrIdenticalItems},

		"ids: mended, added to and cut": {sent: "1=a 2=bad 3=c", next: "1=a 2=b 4=d"},
		"ids: equal contents":           {sent: "1=a", next: "1=a 2=a 3=a"},
		"ids: all new":                  {sent: "1=a 2=b", next: "3=c 4=d", want: batch.ErrInputEdited},
		"ids: from another column":      {sent: "1=a 2=b", next: "1=a x=b", want: batch.ErrInputEdited},
		"ids: given at last":            {sent: "a b", next: "1=a 2=b", want: batch.ErrInputEdited},
		"ids: moved to a failed row":    {sent: "1=a 2=b 3=bad", next: "1=a 3=b", want: batch.ErrInputEdited},
		"ids: zeros dropped":            {sent: "1=a 007=b", next: "1=a 7=c", want: batch.ErrInputEdited},
		"ids: both spellings":           {sent: "1=a 007=b", next: "1=a 007=b 7=c"},
		"ids: cut to 15 digits":         {sent: "1=a " + long + "=b", next: "1=a 1234567890123450000=c", want: batch.ErrInputEdited},
		"ids: the next long one":        {sent: "1=a " + long + "=b", next: "1=a 1234567890123456790=c"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, _ := noryoRig(t)
				r.config.MaxItems = change.limit
				r.reviewAndRun(t.Context(), rows(change.sent)...)
				next := rows(change.next)
				require.ErrorIs(t, r.review(next...).err, change.want)
				if change.want == nil {
					return
				}
				repeatable := *r
				repeatable.options = []client.Option{client.WithRepeatableWrites()}
				assert.NoError(t, repeatable.review(next...).err)

				r.config.Allow, r.config.MaxItems = []error{change.want}, 1
				r.reviewAndRun(t.Context(), next...)
				r.config.Allow = nil
				assert.NoError(t, r.review(next...).err, "the user's word holds for as long as the input does")
			})
		})
	}
}

func TestAJobKnowsItsAccount(t *testing.T) {
	token := func(c *batch.Config) { c.Header.Set("Authorization", "Bearer another") }
	named := func(c *batch.Config) { c.Account = "live" }
	type changes []func(*batch.Config)
	for name, test := range map[string]struct {
		first, then changes
		want        error
	}{
		"another token":  {then: changes{token}, want: batch.ErrOtherAccount},
		"another user":   {then: changes{func(c *batch.Config) { c.URL = strings.Replace(target, "//", "//u:p@", 1) }}, want: batch.ErrOtherAccount},
		"another client": {then: changes{func(c *batch.Config) { c.AccountParts = map[string]string{"OAuth2": "b"} }}, want: batch.ErrOtherAccount},
		"another agent":  {then: changes{func(c *batch.Config) { c.Header.Set("User-Agent", "v2") }}},
		"renewed":        {first: changes{named}, then: changes{token}},
		"named later":    {then: changes{named}},
		"both at once":   {then: changes{named, token}, want: batch.ErrOtherAccount},
		"another name":   {first: changes{named}, then: changes{func(c *batch.Config) { c.Account = "test" }}, want: batch.ErrOtherAccount},
		"a sub-account":  {first: changes{named}, then: changes{func(c *batch.Config) { c.Header.Set("Stripe-Account", "b") }}, want: batch.ErrOtherAccount},
		"allowed":        {then: changes{token, func(c *batch.Config) { c.Allow = []error{batch.ErrOtherAccount} }}},
		"reads":          {first: changes{func(c *batch.Config) { c.Method = http.MethodGet }}, then: changes{token}},
		"a mistyped one": {first: changes{func(c *batch.Config) { c.Header.Del("Authorization") }}, then: changes{token}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, _ := noryoRig(t)
				for _, change := range test.first {
					change(&r.config)
				}
				r.run(item("a", ""))
				for _, change := range test.then {
					change(&r.config)
				}
				job, err := r.open()
				if require.ErrorIs(t, err, test.want); err == nil {
					require.NoError(t, job.Close())
				}
				stored, err := os.ReadFile(r.config.Journal)
				require.NoError(t, err)
				assert.NotContains(t, string(stored), "the-credential")
			})
		})
	}
}

func TestTheSameWorkInAnotherJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, _ := noryoRig(t)
		second := *first
		second.config.Journal += "2"
		first.config.MaxItems = 1
		first.reviewAndRun(t.Context(), rows("2=bad 1=a")...)
		assert.NoError(t, second.review(rows("1=a 2=bad")...).err, "the first has applied nothing")

		first.config.MaxItems = 0
		first.reviewAndRun(t.Context(), rows("1=a 2=bad")...)
		first.reviewAndRun(t.Context(), rows("1=a 2=b")...)
		for _, same := range []string{"1=a 2=bad", "2=b 1=a", "a b", "3=c 1=a"} {
			assert.ErrorIs(t, second.review(rows(same)...).err, batch.ErrSameWork, same)
		}
		assert.NoError(t, second.review(rows("1=x 2=y")...).err, "the same ids, for other work")
		assert.NoError(t, second.review(rows("a c")...).err, "the next month's")

		live, elsewhere := second, second
		live.config.Header, elsewhere.config.URL = http.Header{"Authorization": {"Bearer live"}}, target+"/2"
		assert.NoError(t, live.review(rows("1=a 2=b")...).err)
		assert.NoError(t, elsewhere.review(rows("1=a 2=b")...).err)
	})
}

func listOf(ids string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for id := range strings.FieldsSeq(ids) {
			if !yield(id, nil) {
				return
			}
		}
	}
}

func TestResolveWithTheProvidersList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, &script{replies: []int{200, 422, dropped}}, client.Kard())
		r.config.MaxConcurrency = 1
		items := rows("1=a 2=b 3=c 004=d")
		r.run(items...)
		resolve := func(ids string, allow ...error) error {
			_, err := batch.ResolveStore(batch.File(r.config.Journal), batch.Findings{Found: listOf(ids), Allow: allow})
			return err
		}
		assert.ErrorContains(t, resolve("3 004"), `lacks 1 of the ids known to be done, such as "1"`)
		for _, respelt := range []string{"4", "'004", "\u200b004"} {
			assert.ErrorContains(t, resolve("1 3 "+respelt), "but has one like it")
		}
		assert.Equal(t, 2, r.inspect().Unknown)

		require.NoError(t, resolve("other 1 2 3"))
		assert.Equal(t, counts{batch.Done: 2, batch.Rejected: 1, batch.NotSent: 1}, r.review(items...).counts)
		r.run(items...)
		for _, again := range []string{"3 2 1 other", "Heading other 1 2 3", "1 2 3"} {
			assert.ErrorIs(t, resolve(again), batch.ErrUsedList, again)
		}
		require.NoError(t, resolve("other 1 2 3", batch.ErrUsedList))
		require.NoError(t, resolve("other 1 2 3 004"), "a request can land late")
		assert.Equal(t, 3, r.inspect().Done)
	})
}

func TestAListMustBeAbleToProveSomething(t *testing.T) {
	for sent, want := range map[string]string{"a": "have no ids", "1=a": batch.ErrUnprovenList.Error()} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, &script{replies: []int{dropped}}, client.Kard())
			r.run(rows(sent)...)
			_, err := batch.ResolveStore(batch.File(r.config.Journal), batch.Findings{Found: listOf("x y")})
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestAListOfMissingItemsCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, &script{replies: []int{dropped}}, client.Kard())
		r.run(rows("1=a")...)
		for range 2 {
			_, err := batch.Resolve(r.config.Journal, nil, []string{"1"})
			require.NoError(t, err, "with no run in between, it changes nothing")
		}
		r.run(rows("1=a")...)
		_, err := batch.Resolve(r.config.Journal, nil, []string{"1"})
		assert.ErrorIs(t, err, batch.ErrUsedList)
	})
}

func TestAFlawedItemIsRejectedUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		items := rows("1=a 2=b c")
		items[1].Flaw, items[2].Flaw = "no amount", "no id"
		got := r.reviewAndRun(t.Context(), items...)
		assert.Equal(t, []any{batch.Rejected, "no amount", 0}, []any{got.byID["2"].Outcome, got.byID["2"].Reason, got.byID["2"].Attempts})
		assert.Equal(t, 2, r.inspect().Rejected)
		assert.Len(t, server.Ledger(), 1)

		assert.Equal(t, counts{batch.Done: 4}, r.reviewAndRun(t.Context(), rows("1=a 2=b 3=c 4=d")...).counts)
		assert.ErrorIs(t, r.review(items...).err, batch.ErrItemChanged, "a done item stays done")
	})
}

func TestTooManyFlawedItemsStopAJobBeforeItSends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := noryoRig(t)
		items := numbered(100)
		items[98].Flaw, items[99].Flaw, r.config.MaxRejected = "no amount", "no amount", 2
		for range 2 {
			got := r.reviewAndRun(t.Context(), items...)
			require.ErrorIs(t, got.err, batch.ErrStopped)
			assert.Equal(t, counts{batch.NotSent: 98, batch.Rejected: 2}, got.counts)
		}
		assert.Empty(t, server.Ledger())
	})
}

func TestOfTwoJobsThatAreReviewedAtOnceOneStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, server := noryoRig(t)
		second, items := *first, rows("1=a 2=b")
		second.config.Journal += "2"
		got := second.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
			for _, err := range job.Review(stream(items)) {
				require.NoError(t, err)
			}
			require.NoError(t, first.reviewAndRun(t.Context(), items...).err)
			return job.Run(t.Context(), stream(items))
		})
		require.ErrorIs(t, got.err, batch.ErrSameWork)
		assert.Len(t, server.Ledger(), 2)
	})
}
