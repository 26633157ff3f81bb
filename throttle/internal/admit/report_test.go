package admit

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

var refusal = limit.Outcome{Result: limit.Refused}

func TestACallIsPassedOverOnlyIfAnotherWasAnswered(t *testing.T) {
	for name, row := range map[string]struct {
		own, other limit.Outcome
		passedOver int
		sent       int64
	}{
		"an answer":       {refusal, answered, 1, 3},
		"between 503s":    {limit.Outcome{Failed: true, Overloaded: true}, answered, 1, 3},
		"a refusal":       {refusal, refusal, 0, 3},
		"a failure":       {refusal, limit.Outcome{Failed: true}, 0, 3},
		"a cancellation":  {refusal, limit.Outcome{Result: limit.Lost, Excused: true}, 0, 3},
		"a call not sent": {refusal, limit.Outcome{Result: limit.Unsent}, 0, 2},
	} {
		withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
			a := costing(0)
			b.trip(a, 0, row.own)
			b.trip(costing(0), 0, row.other)
			b.trip(a, 0, row.own)
			assert.Equal(b.t, row.passedOver, purses["api.test"].outcomes[2].PassedOver, name)
			state := b.state("api.test")
			assert.Equal(b.t, row.sent, state.Sent, name)
			assert.Equal(b.t, !row.own.Failed, state.Refused >= 2, name)
			assert.Zero(b.t, state.InFlight, name)
		})
	}
}

func TestAReceipt(t *testing.T) {
	withPurses(t, Config{WatchRates: true}, func(b *bench, purses map[string]*purse) {
		ctx, cancel := context.WithTimeout(b.t.Context(), time.Hour)
		defer cancel()
		at := func(rate float64) Receipt {
			a := costing(0)
			_, err := b.Admit(ctx, a)
			require.NoError(b.t, err)
			time.Sleep(time.Second)
			purses["api.test"].status.Rate = rate
			return b.Report(a, answered)
		}
		assert.Equal(b.t, Receipt{AnswerTime: 1250 * time.Millisecond, Reusable: true}, at(101.5))
		assert.Equal(b.t, []RateChange{{Scope: "api.test", From: 100, To: 103}}, at(103).Changes)
		assert.Empty(b.t, at(103).Changes)
	})
}

func TestACallSitsOutItsOwnWait(t *testing.T) {
	for name, row := range map[string]struct {
		deadline limit.Seconds
		admitBy  time.Duration
		want     fate
	}{
		"to the end":         {60, time.Hour, fate{true, 10, 0}},
		"past its deadline":  {5, time.Hour, fate{false, 0, 10}},
		"past its last time": {60, 3 * time.Second, fate{false, 3, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, Config{}, func(b *bench) {
				a := attemptOn(atRate("", 1, Everything))
				a.History.Call, a.History.NotBefore, a.AdmitBy = 1, 10, time.Now().Add(row.admitBy)
				b.ends(row.want, b.within(row.deadline, a))
				assert.InDelta(t, row.want.after, a.Waited.Seconds(), 0.01)
			})
		})
	}
}
