package worlds

import (
	"math"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// lengths are those that people give windows, the usual ones more often, and a few that nobody would guess.
var lengths = []time.Duration{
	second, second, second, second, 2 * second, 3 * second, 5 * second, 7 * second, 10 * second, 10 * second,
	15 * second, 20 * second, 30 * second, 45 * second, minute, minute, minute, 100 * second, 5 * minute,
}

// count draws a length that the job outlasts, and returns how many calls it allows.
func (d *drawing) count() int {
	d.length = pick(d, slices.DeleteFunc(slices.Clone(lengths), func(l time.Duration) bool { return l > d.span()*2/3 })...)
	count := max(1, int(math.Round(d.rate*d.length.Seconds())))
	d.rate = float64(count) / d.length.Seconds()
	return count
}

func bucket(d *drawing) testserver.Limit {
	capacity := d.count()
	// A bucket is seldom as deep as a long window, and may be much less than a second deep.
	if d.length > 10*second && d.chance(0.6) || d.chance(0.2) {
		capacity = max(2, int(d.rate*d.between(0.1, 3)))
	}
	return testserver.Bucket{Capacity: capacity, PerSecond: d.rate}
}

func window(d *drawing) testserver.Limit {
	count := d.count()
	return d.windowOf(count, d.length, d.anyKind())
}

func movingWindow(d *drawing) testserver.Limit {
	count := d.count()
	return d.windowOf(count, d.length, pick(d, testserver.Sliding, testserver.Weighted))
}

func bucketOrWindow(d *drawing) testserver.Limit { return pick(d, bucket, window, window)(d) }

func leaky(d *drawing) testserver.Limit {
	burst := max(1, int(d.rate*d.between(0.05, 1)))
	return testserver.Leaky{Bucket: testserver.Bucket{Capacity: burst, PerSecond: d.rate}, Queue: max(2, int(d.rate*d.between(0.5, 8)))}
}

func (d *drawing) anyKind() testserver.WindowKind {
	return pick(d, testserver.Aligned, testserver.Aligned, testserver.Anchored, testserver.Sliding, testserver.Weighted)
}

// coldRate is what the client may send at first.
const coldRate = 100

// windowOf starts a long window early enough that a cold client could fill what is left of it.
func (d *drawing) windowOf(count int, length time.Duration, kind testserver.WindowKind) testserver.Window {
	latest := 1.0
	if length > 2*second {
		latest = max(0, 0.9-float64(count)/length.Seconds()/coldRate)
	}
	return testserver.Window{Limit: count, Length: length, Kind: kind, Phase: time.Duration(latest * d.random.Float64() * float64(length))}
}

func silent(limit func(*drawing) testserver.Limit) func(*drawing) {
	return func(d *drawing) { d.set(limit(d), d.silentStyle()) }
}

func stated(limit func(*drawing) testserver.Limit) func(*drawing) {
	return func(d *drawing) {
		l := limit(d)
		styles := []testserver.Style{testserver.GCRA, testserver.UntilFull}
		if _, isWindow := l.(testserver.Window); isWindow {
			styles = []testserver.Style{testserver.IETF, testserver.Express, testserver.Express, testserver.GCRA, testserver.Okta}
		}
		d.stated = true
		d.set(l, pick(d, styles...))
	}
}

func either(limit func(*drawing) testserver.Limit) func(*drawing) {
	return func(d *drawing) { pick(d, silent, silent, silent, stated, stated)(limit)(d) }
}

func (d *drawing) silentStyle() testserver.Style {
	// Nothing shows that a write which drew a 503 is safe to resend, or tells a long run of them from an outage.
	if d.Job.Reads == 10 && d.length <= 10*second && d.chance(0.3) {
		return testserver.Nginx
	}
	return pick(d, testserver.Silent, testserver.RetryAfter)
}

func (d *drawing) set(limit testserver.Limit, style testserver.Style) {
	d.Rules.Limit, d.Rules.Style = limit, style
	// Most answers are quick, but some APIs think for seconds.
	if d.Conditions.Work == (testserver.Span{}) && d.chance(0.15) {
		d.work(time.Duration(d.between(100, 3000)) * ms)
	}
	d.note("%s", describe(limit))
}

func (d *drawing) work(mean time.Duration) {
	spread := time.Duration(pick(d, 0.1, 0.5, 0.9) * float64(mean))
	d.Conditions.Work = testserver.Span{Min: mean - spread, Max: mean + spread}
	d.note("work of %v to %v", d.Conditions.Work.Min.Round(ms), d.Conditions.Work.Max.Round(ms))
}

// slots draws how many requests a server works on at once, and more workers than that.
func (d *drawing) slots() (slots int, work time.Duration) {
	work = time.Duration(d.between(100, 2000)) * ms
	slots = min(max(2, int(d.rate*work.Seconds())), 64)
	d.rate = float64(slots) / work.Seconds()
	d.Job.Workers = min(d.Job.Calls, 512, slots*pick(d, 2, 4, 8, 16, 32))
	d.work(work)
	return slots, work
}

func openCap(d *drawing) {
	slots, work := d.slots()
	// Only the ideal client can fill a place before the answer that freed it has arrived.
	d.Conditions.Latency = min(d.Conditions.Latency, (work / 10).Round(ms))
	d.set(testserver.OpenCap(slots), d.silentStyle())
}

func backend(d *drawing) {
	slots, work := d.slots()
	b := testserver.Backend{Slots: slots, Queue: max(1, int(float64(slots)*d.between(0.5, 4)))}
	if d.chance(0.5) {
		b.Queue, b.Timeout = 0, (time.Duration(d.between(4, 25)*float64(work))).Round(second)+second
	}
	// Enough workers to overload it.
	overload := slots + b.Queue + int(d.rate*b.Timeout.Seconds())
	d.Job.Workers = min(512, int(float64(overload)*d.between(1.2, 5)))
	d.Job.Calls, d.Job.Reads = max(d.Job.Calls, 4*d.Job.Workers), 10
	d.Conditions.Latency = min(d.Conditions.Latency, work/2)
	d.set(b, testserver.Gateway)
}

func unlimited(d *drawing) {
	d.Rules.Limit, d.Rules.Style = testserver.NoLimit, testserver.Silent
	d.note("no limit")
}
