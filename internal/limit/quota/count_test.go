package quota_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestABurstEndsAtItsLowestReading(t *testing.T) {
	d := desk.New(limit.Config{})
	_, ticket, _ := d.Take(d.Now, 20, desk.Backlog)
	d.Now = d.Now.Add(desk.Trip)
	for left := 80.0; left < 100; left++ {
		d.Answer(ticket, limit.Charged, windowOf(100, left, 50, 1))
	}
	assert.InDelta(t, 80, d.Status(d.Now).Balance, 0.01)
}

func TestAReadingGainsOnlyWhatRefilledAfterItsRequestLeft(t *testing.T) {
	r := play(400, bucket(100, 50, 0, balanceOnly))
	q := r.Quotas.List[0]
	r.Now += 0.4
	ticket := r.Send(lone)
	r.Now += 0.04
	q.Balance.Set(r.Now, 0)
	r.Traffic.Trip = 0.5
	r.Answer(ticket, limit.Charged, limit.Reading{Name: "q", Limit: 100, Remaining: 28})
	assert.InDelta(t, 29, q.Balance.Level(r.Now), 1.5)
}

func TestASmallFastBucketKeepsWhatRequestsCanGainOnEachOther(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Limit: 10, Remaining: 9, Refills: true, Rate: 40})
	assert.InDelta(t, 7, d.Supply(d.Now, desk.Backlog).Room, 0.1)
}

func TestAGuessedRateSoonGetsItsNextReading(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Limit: 60, Remaining: 3})
	assert.InDelta(t, 0.5, d.Wait(desk.Backlog), 0.01)
}

func TestARateThatOnlyRefusalsShowIsMeasuredFromTheLastFullBucket(t *testing.T) {
	r, serve := run{Desk: desk.New(limit.Config{}), onlyRefusalsState: true}, bucket(10, 20, 0, balanceOnly)
	r.play(12, serve)
	for r.refused = 0; r.refused == 0; {
		r.play(1, serve)
	}
	assert.Greater(t, r.Quotas.List[0].Bucket.Whole, 15.0, "the slow start, while it overflowed, is left out")
}

func TestTheAnswersToABurstDoNotRaiseAGuess(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Limit: 120, Remaining: 119})
	granted, ticket, _ := d.Take(d.Now, 200, desk.Backlog)
	for range granted {
		d.Answer(ticket, limit.Charged)
	}
	assert.Less(t, d.Status(d.Now).Rate, 15.0)
}

func TestRequestsThatExpireAreNoSignOfALateReset(t *testing.T) {
	d, serve := desk.New(limit.Config{}), sliding(50, 10)
	for _, burst := range []struct {
		at    limit.Instant
		calls int
	}{{100, 10}, {100.3, 10}, {100.6, 10}, {109, 1}, {110.1, 1}, {110.4, 1}, {110.7, 1}} {
		d.Now = burst.at
		for range burst.calls {
			_, reading := serve(float64(d.Now))
			d.Answer(d.Send(lone), limit.Charged, reading)
		}
	}
	require.NotNil(t, d.Quotas.List[0].Window)
	assert.InDelta(t, 100, float64(d.Quotas.List[0].Window.OpenedAt), 0.1, "no new window has begun")
}

func TestUntilAWindowIsTrustedOnlyReadingsShowWhatCameBack(t *testing.T) {
	r := play(100, fixed(50, 1, 0))
	r.Now += 1.2
	w := r.Quotas.List[0].Window
	w.ResetAt, w.OpenedAt = r.Now+5, r.Now
	assert.InDelta(t, 1, r.Supply(r.Now, lone).Room, 0.01)
}

func TestAProbeThatOutlastsItsWindowWasAccepted(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(4, 1, 2, 1))
	d.Call(limit.Charged, windowOf(4, 0, 2, 1))
	for range 9 {
		d.Send(lone)
	}
	assert.Equal(t, 2, d.Quotas.List[0].Window.Renewals)
}
