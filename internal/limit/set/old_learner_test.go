package set_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

var (
	seeds     = flag.Uint64("seeds", 2, "how many seeds each job of the learner runs with")
	firstSeed = flag.Uint64("first-seed", 0, "the seed to start from")
)

type silentJob struct {
	name string
	// ideal is in seconds.
	ideal, maxRatio, maxRefused float64
	world                       func() world
}

func onBucket(size, perSecond float64, calls int, change func(*world)) func() world {
	return on(func() func(*world) float64 { return tokenBucket(size, steady(perSecond)) }, calls, change)
}

func onSliding(size int, length float64, calls int, change func(*world)) func() world {
	return on(func() func(*world) float64 { return slidingLog(size, length) }, calls, change)
}

func onFixed(size int, length float64, calls int, change func(*world)) func() world {
	return on(func() func(*world) float64 { return fixedWindow(size, length) }, calls, change)
}

func onCap(most int, work float64, calls int, change func(*world)) func() world {
	return on(func() func(*world) float64 { return atMostOpen(most) }, calls, func(w *world) { w.work, w.workers = work, 5*most; change(w) })
}

func onChange(size, before, at, after float64, calls int, change func(*world)) func() world {
	return on(func() func(*world) float64 { return tokenBucket(size, changing(before, at, after)) }, calls, change)
}

func on(limiter func() func(*world) float64, calls int, change func(*world)) func() world {
	return func() world {
		w := world{admits: limiter(), calls: calls, workers: 64, trip: 0.06}
		change(&w)
		return w
	}
}

func plain(*world)     {}
func telling(w *world) { w.tells = true }

func noisy(share float64) func(*world) { return func(w *world) { w.noise = share } }
func banning(ban float64) func(*world) { return func(w *world) { w.ban = ban } }

func told(perSecond float64, burst int, also func(*world)) func(*world) {
	return func(w *world) { w.config = limit.Config{Rate: perSecond, Burst: burst}; also(w) }
}

func silentJobs() []silentJob {
	return []silentJob{
		{"bucket 1", 1995, 1.03, 0.02, onBucket(5, 1, 2000, plain)},
		{"bucket 0.1", 2990, 1.10, 0.15, onBucket(2, 0.1, 300, telling)},
		{"bucket 10", 399, 1.03, 0.007, onBucket(10, 10, 4000, plain)},
		{"bucket 30, small", 200, 1.03, 0.005, onBucket(5, 30, 6000, plain)},
		{"bucket 20, large", 170, 1.05, 0.01, onBucket(600, 20, 4000, telling)},
		{"bucket 25, far away", 159, 1.08, 0.03, onBucket(25, 25, 4000, func(w *world) { w.trip = 0.5 })},
		{"bucket 10, slow answers", 444, 1.10, 0.03, onBucket(10, 10, 4000, func(w *world) { w.work, w.workers = 30, 1000 })},
		{"bucket 25, some work", 159, 1.05, 0.015, onBucket(25, 25, 4000, func(w *world) { w.work = 0.2 })},
		{"bucket 5, one worker", 399, 1.10, 0.02, onBucket(5, 5, 2000, func(w *world) { w.workers = 1 })},
		{"fixed 50 a second", 99, 1.20, 0.012, onFixed(50, 1, 5000, telling)},
		{"fixed 100 in 10 s", 285, 1.12, 0.02, onFixed(100, 10, 3000, telling)},
		{"fixed 600 a minute", 510, 1.30, 0.02, onFixed(600, 60, 6000, plain)},
		{"sliding 60 a minute", 2940, 1.20, 0.02, onSliding(60, 60, 3000, plain)},
		{"sliding 60 a minute, told", 1980, 1.20, 0.02, onSliding(60, 60, 2040, telling)},
		{"sliding 100 in 10 s", 490, 1.20, 0.02, onSliding(100, 10, 5000, plain)},
		{"sliding 1,000 a minute", 540, 1.20, 0.02, onSliding(1000, 60, 10_000, plain)},
		{"sliding 1,000 a minute, told", 540, 1.20, 0.02, onSliding(1000, 60, 10_000, telling)},
		{"sliding 400 in 20 s", 280, 1.20, 0.02, onSliding(400, 20, 6000, plain)},
		{"noise 1%", 99, 1.15, 0.02, onBucket(100, 100, 10_000, noisy(0.01))},
		{"noise 5%", 99, 1.20, 0.02, onBucket(20, 100, 10_000, noisy(0.05))},
		{"noise 5%, known rate", 99, 1.20, 0.02, onBucket(100, 100, 10_000, told(100, 10, noisy(0.05)))},
		{"noise 3% at 25", 160, 1.20, 0.02, onBucket(5, 25, 4000, noisy(0.03))},
		{"noise 8% at 8", 310, 1.25, 0.08, onBucket(16, 8, 2500, func(w *world) { w.noise, w.trip = 0.08, 0.2 })},
		{"noise 30% at 20", 149, 4.5, 0.12, onBucket(20, 20, 3000, noisy(0.3))},
		{"noise on a sliding window", 390, 1.30, 0.06, onSliding(100, 10, 4000, noisy(0.04))},
		{"noise, and the limit falls", 197, 1.20, 0.03, onChange(50, 100, 50, 33.3, 10_000, noisy(0.03))},
		{"the limit rises", 278, 1.50, 0.015, onChange(5, 5, 200, 50, 5000, plain)},
		{"bad rows", 99, 1.15, 0.01, onBucket(100, 100, 10_000, func(w *world) { w.badEvery, w.badWait = 950, 5 })},
		{"bad rows hide no rise", 267, 1.50, 0.02, onChange(4, 4, 100, 12, 2400, func(w *world) { w.badEvery, w.badWait = 230, 60 })},
		{"many bad rows", 198, 1.15, 0.03, onBucket(40, 20, 4000, func(w *world) { w.badEvery, w.badWait, w.trip = 195, 2, 0.25 })},
		{"lockout 5", 399, 1.6, 0.05, onSliding(5, 1, 2000, banning(30))},
		{"lockout 5, known rate", 399, 1.25, 0.05, onSliding(5, 1, 2000, told(5, 1, banning(30)))},
		{"lockout 3", 666, 1.7, 0.05, onFixed(3, 1, 2000, banning(45))},
		{"lockout 100 in 10 s", 390, 2, 0.05, onSliding(100, 10, 4000, banning(30))},
		{"ban that extends", 199, 5, 0.05, onBucket(10, 10, 2000, func(w *world) { w.ban, w.extends = 60, true })},
		{"cap 5", 156, 1.10, 0.02, onCap(5, 0.2, 3000, plain)},
		{"cap 20", 112, 1.10, 0.02, onCap(20, 0.5, 4000, plain)},
		{"cap 52", 120, 1.10, 0.02, onCap(52, 2, 3000, telling)},
		{"cap 10, next door", 40, 1.25, 0.04, onCap(10, 0.2, 2000, func(w *world) { w.even, w.trip = true, 0.002 })},
		{"cap 20, next door, 503", 50, 1.25, 0.04, onCap(20, 1, 1000, func(w *world) { w.even, w.trip, w.overloads = true, 0.002, true })},
		{"bucket 20, 503", 99, 1.05, 0.02, onBucket(10, 20, 2000, func(w *world) { w.overloads = true })},
		{"cap with noise", 112, 1.7, 0.12, onCap(20, 0.5, 4000, noisy(0.03))},
		{"cap with a ban", 104, 2.5, 0.02, onCap(100, 2, 5000, banning(60))},
	}
}

func TestTheLearnerFindsSilentLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	for _, job := range silentJobs() {
		t.Run(job.name, func(t *testing.T) {
			var ratios, shares []float64
			for n := range *seeds {
				w := job.world()
				ratio := w.play(*firstSeed+n) / job.ideal
				share := float64(w.refused) / float64(w.calls)
				assert.True(t, ratio <= job.maxRatio && share <= job.maxRefused, "seed %d: %.3f of the ideal, %.2f%% refused", *firstSeed+n, ratio, 100*share)
				ratios, shares = append(ratios, ratio), append(shares, 100*share)
			}
			slices.Sort(ratios)
			slices.Sort(shares)
			middle, last := len(ratios)/2, len(ratios)-1
			t.Logf("%s: median %.3f and %.2f%%, worst %.3f and %.2f%%", job.name, ratios[middle], shares[middle], ratios[last], shares[last])
		})
	}
}
