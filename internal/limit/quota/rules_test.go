package quota_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestEachKindOfQuotaIsFollowed(t *testing.T) {
	for name, row := range map[string]struct {
		serve         server
		calls         int
		took, refused float64
	}{
		"a fixed window":                      {fixed(100, 10, 0), 1000, 92, 0},
		"a sliding window":                    {sliding(50, 2), 1500, 62, 0},
		"a window whose reset is stated late": {fixed(50, 1, 10), 2000, 43, 0},
		"a window that fades":                 {fading(100, 10), 1100, 116, 2},
		"a bucket that states only a balance": {bucket(60, 5, 0, balanceOnly), 560, 103, 0},
		"a bucket whose reset recedes":        {bucket(100, 2, 0, wholeSeconds), 160, 34, 0},
		"a bucket that fills within a second": {bucket(10, 40, 0, wholeSeconds), 2000, 56, 2},
		"a bucket of two that does":           {bucket(2, 20, 0, wholeSeconds), 2000, 125, 20},
		"a bucket of one, with its reset":     {bucket(1, 4, 0, exactly), 200, 54, 4},
	} {
		r := play(row.calls, row.serve)
		assert.LessOrEqual(t, r.took, row.took, name)
		assert.LessOrEqual(t, r.refused, row.refused, name)
	}
}

func TestOneProbeGoesFirstAfterAReset(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(100, 1, 10, 1))
	d.Now++
	d.Answer(d.Send(lone), limit.Charged, windowOf(100, 0, 9, 1))
	d.Send(lone)
	assert.InDelta(t, 110, float64(d.Now), 0.2)
	assert.InDelta(t, 1, d.Wait(lone), 0.01, "it goes alone")
	d.Now++
	granted, _, _ := d.Take(d.Now, 50, lone)
	assert.Equal(t, 3, granted, "and more follow if it is not refused")
}

func TestAWindowThatAcceptsWithNothingLeftIsABucket(t *testing.T) {
	d := desk.New(limit.Config{})
	_, ticket, _ := d.Take(d.Now, 8, desk.Backlog)
	for _, left := range []float64{1, 0, 0, 0, 0, 0} {
		d.Now += 0.1
		d.Answer(ticket, limit.Charged, windowOf(2, left, 1, 1))
	}
	assert.NotNil(t, d.Quotas.List[0].Bucket)
}

func TestAMonthlyWindowIsNoBucket(t *testing.T) {
	r := play(10, fixed(1000, 720*3600, 0))
	assert.NotNil(t, r.Quotas.List[0].Window)
}

func TestASlowAnswerTellsAWindowsLength(t *testing.T) {
	d := desk.New(limit.Config{})
	ticket := d.Send(lone)
	d.Now += 20
	d.Answer(ticket, limit.Charged, limit.Reading{Limit: 100, Remaining: 99, Precision: 2, ResetAt: 1011, Date: 1020})
	assert.EqualValues(t, 10, d.Quotas.List[0].Window.Length)
}

func TestAShorterRetryAfterWinsOverAReset(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Observe(d.Now, d.Send(lone), limit.Outcome{Result: limit.Refused, RetryAfter: 5, Readings: []limit.Reading{windowOf(100, 0, 50, 1)}})
	assert.InDelta(t, 5, d.Wait(lone), 0.01)
}

func TestABalanceThatNeverMovesIsTried(t *testing.T) {
	nonsense := play(100, func(float64) (bool, limit.Reading) { return true, windowOf(100, 0, 5, 1) })
	assert.Less(t, nonsense.took, 11.0)

	true1 := play(20, fixed(1, 5, 0))
	assert.InDelta(t, 1, true1.refused, 0, "a refusal bears it out")
	assert.InDelta(t, 96, true1.took, 2)
}

func TestAnEmptyBalanceWithAFarResetIsNotBelieved(t *testing.T) {
	for _, reset := range []limit.Seconds{600, 720 * 3600} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged, windowOf(100, 0, reset, 1))
		assert.Zero(t, d.Wait(desk.Backlog), reset)
	}
}

func TestAnAssumedBucketIsTried(t *testing.T) {
	sandbox := limit.Reading{Name: "q", Limit: 60, Window: 12}
	for name, row := range map[string]struct {
		size, perSecond float64
		calls           int
		refused         float64
	}{
		"it is right":             {60, 5, 300, 1},
		"only its size is right":  {60, 20, 2000, 10},
		"it is much too small":    {400, 30, 4000, 10},
		"it is too large":         {20, 2, 600, 6},
		"it is too deep and slow": {10, 20, 2000, 10},
	} {
		r := run{Desk: desk.New(limit.Config{Assume: sandbox}), onlyRefusalsState: true}
		r.play(row.calls, bucket(row.size, row.perSecond, 0, func(r *limit.Reading, _ float64) {
			if r.Limit == sandbox.Limit {
				r.Rate = 5
			}
		}))
		assert.Less(t, r.took, 1.1*(float64(row.calls)-row.size)/row.perSecond, name)
		assert.LessOrEqual(t, r.refused, row.refused, name)
	}
}

func TestAStatedRateIsKeptWithNoTrial(t *testing.T) {
	r := play(20, func(float64) (bool, limit.Reading) {
		return true, limit.Reading{PolicyOnly: true, Refills: true, Rate: 0.1}
	})
	assert.InDelta(t, 190, r.took, 1)
}

func TestTheOthersPartIsShown(t *testing.T) {
	status := func(r *run) []float64 { s := r.Status(r.Now); return []float64{s.Rate, s.Limit, s.Others} }
	stating5 := func(r *limit.Reading, _ float64) { r.Rate = 5 }
	assert.InDeltaSlice(t, []float64{1, 5, 0.8}, status(play(200, bucket(60, 5, 4, stating5))), 0.1)
	assert.InDeltaSlice(t, []float64{5, 5, 0}, status(play(200, bucket(60, 5, 0, stating5))), 0.1)

	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(100, 1, 10, 1))
	d.Answer(d.Send(lone), limit.Charged, windowOf(100, 0, 10, 1))
	d.Answer(d.Send(lone), limit.Charged, windowOf(100, 99, 10, 1))
	d.Now += 5
	d.Answer(d.Send(lone), limit.Charged, windowOf(100, 38, 5, 1))
	assert.InDelta(t, 0.6, d.Status(d.Now).Others, 0.01, "in a window")
}

func TestAQuotaThatKeepsFailingHandsOverToTheLearner(t *testing.T) {
	for name, row := range map[string]struct {
		refusal  limit.Outcome
		refusals int
		learns   bool
	}{
		"a few refusals":           {limit.Outcome{}, 3, false},
		"one after another":        {limit.Outcome{}, 12, true},
		"by the provider's word":   {limit.Outcome{BindsScope: true}, 12, false},
		"a wait beyond its period": {limit.Outcome{RetryAfter: 60}, 3, true},
	} {
		r := play(10, fixed(20, 2, 0))
		before := r.Learner.State
		for range row.refusals {
			ticket := r.Send(lone)
			r.Now += quickTrip
			row.refusal.Result, row.refusal.Readings = limit.Refused, []limit.Reading{windowOf(20, 0, 1, 1)}
			r.Observe(r.Now, ticket, row.refusal)
		}
		assert.Equal(t, row.learns, r.Learner.State != before, name)
	}
}

func TestAWindowThatRefusesTwiceIsPacedAsABucket(t *testing.T) {
	r := play(10, fixed(20, 2, 0))
	for _, isWindow := range []bool{true, false} {
		r.Call(limit.Refused, windowOf(20, 0, 0, 1))
		assert.Equal(t, isWindow, r.Quotas.List[0].Window != nil)
	}
}

func TestAShortWindowThatRefusesOnceInEachLengthIsPacedAsABucket(t *testing.T) {
	d := desk.New(limit.Config{})
	for range 2 {
		for left := 49.0; left > 0; left-- {
			d.Call(limit.Charged, windowOf(50, left, 10, 1))
		}
		d.Call(limit.Refused, windowOf(50, 0, 1, 1))
	}
	assert.Nil(t, d.Quotas.List[0].Window)
}

func TestAContestedQuotaGoesEvenlyAtItsWholeRate(t *testing.T) {
	r := play(10, bucket(20, 10, 0, exactly))
	q := r.Quotas.List[0]
	q.Setbacks, q.Excess = 9, 9
	r.play(100, func(float64) (bool, limit.Reading) { return true, limit.Reading{Name: "q", Limit: 20} })
	assert.InDelta(t, 10, r.took, 1, "though nothing is left")
	r.Now += 2
	assert.InDelta(t, 1, r.Supply(r.Now, desk.Backlog).Room, 0.01, "and with no burst")
}

func TestAWindowThatGuardsAnotherRouteIsForgotten(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(5, 4, 900, 1))
	for range 10 {
		d.Call(limit.Charged)
	}
	assert.Empty(t, d.Quotas.List)
	assert.Less(t, float64(d.Now), 101.0)
}

func TestRoomIsLeftForMoreUrgentCalls(t *testing.T) {
	for name, row := range map[string]struct {
		reading limit.Reading
		spared  float64
	}{"a bucket": {bucketOf(59), 3}, "a window": {windowOf(100, 99, 10, 1), 28}} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged, row.reading)
		outranked := lone
		outranked.Outranked = 1
		assert.InDelta(t, row.spared, d.Supply(d.Now, lone).Room-d.Supply(d.Now, outranked).Room, 0.5, name)
	}
}
