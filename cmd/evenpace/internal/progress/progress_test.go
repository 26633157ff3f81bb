package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/throttle"
)

// limited is a job whose limit allows 100 requests a second now, and will allow more.
func limited(rows int) Job {
	return Job{
		Rows: rows, PerRequest: 1, OnTick: func() {},
		Forecast: func(requests int) time.Duration { return time.Duration(requests) * time.Second / 400 },
		Pace:     func() (float64, int) { return 100, 0 },
		Refused:  func() int64 { return 3 },
		Wait:     func() batch.Wait { return batch.Wait{} },
		Scopes:   func() []throttle.State { return nil },
		Spent:    func() string { return "" },
	}
}

// linesOf ends a burst of rows at every interval, for a time.
func linesOf(job Job, burst int, interval, total time.Duration) []string {
	var printed strings.Builder
	d := Start(&printed, job)
	time.Sleep(time.Millisecond) // off the display's ticks
	for range total / interval {
		time.Sleep(interval)
		for range burst {
			d.Add(batch.Result{Outcome: batch.Done})
		}
	}
	d.Finish()
	return strings.Split(strings.TrimSpace(printed.String()), "\n")
}

func TestAtTheLimitTheEstimateIsTheLimitsForecast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []string{"990/50000, 100/s, 3 refused, 0 failed, 2m3s left"}, linesOf(limited(50_000), 10, 100*time.Millisecond, 15*time.Second))
	})
}

func TestTheEstimateCountsSlowAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Twenty calls at a time take 13 s each, so 280 more take three minutes.
		lines := linesOf(limited(500), 20, 13*time.Second, 160*time.Second)
		assert.Contains(t, lines[0], "0/500")
		assert.NotContains(t, lines[0], "left")
		last := lines[14]
		require.Contains(t, last, "220/500")
		left, err := time.ParseDuration(strings.TrimSuffix(last[strings.LastIndex(last, ", ")+2:], " left"))
		require.NoError(t, err)
		assert.InDelta(t, 180, left.Seconds(), 30, last)
	})
}

func TestALongWaitIsToldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, until := limited(500), time.Now().Add(time.Hour)
		job.Wait = func() batch.Wait { return batch.Wait{Reason: "the quota to renew", Until: until} }
		var printed strings.Builder
		d := Start(&printed, job)
		d.Add(batch.Result{Outcome: batch.Done})
		time.Sleep(5 * time.Second)
		d.Finish()
		assert.Equal(t, "1/500, waiting until "+until.Format(time.TimeOnly)+" for the quota to renew\n", printed.String())
	})
}

func TestTheLineSaysWhatIsSpentAndWhatHoldsCallsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := limited(50_000)
		job.Spent = func() string { return Spent(map[string]float64{"tokens": 1.5e6}, map[string]float64{"tokens": 2e6}) }
		job.Scopes = func() []throttle.State {
			return []throttle.State{{HeldBy: "quota", Limit: 100, Queued: 300, QueueTime: 3 * time.Second}, {HeldBy: "ramp", Queued: 1}}
		}
		assert.Equal(t, []string{"990/50000, tokens 1500000 of 2000000, 100/s, 3 refused, 0 failed, 2m3s left, held by quota, 100 a second; 300 queued for 3s"},
			linesOf(job, 10, 100*time.Millisecond, 15*time.Second))
	})
}

func TestALostDatabaseIsToldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := limited(500)
		job.Wait = func() batch.Wait { return batch.Wait{Reason: "the journal, since it is away"} }
		assert.Equal(t, []string{"2/500, waiting for the journal, since it is away"}, linesOf(job, 1, 100*time.Millisecond, 5*time.Second))
	})
}
