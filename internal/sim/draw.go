package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// What any drawn scenario must meet.
const (
	drawnRatio = 1.5
	// backShare of the limit, over watchedFor, counts as the rate being back.
	backShare  = 0.75
	watchedFor = minute
)

// Draw makes a scenario from a seed: a limiter, a style, a round trip and up to
// three nuisances. Its Name says what was drawn. The job must take at most 1.5
// times its ideal, plus the waits that it had to obey, and the rate must be back
// within two minutes of the last nuisance's end.
func Draw(seed uint64) Scenario {
	d := drawing{random: rand.New(rand.NewPCG(seed, 5))}
	d.limiter()
	for _, kind := range d.random.Perm(5)[:d.random.IntN(4)] {
		[]func(){d.noise, d.badRows, d.stray, d.outage, d.change}[kind]()
	}
	watched := pause(d.calm+recovery, watchedFor)
	// Enough calls to outlast the watch at the full rate, with a burst to spare before and after a change.
	calls := d.rate*(d.changeAt+d.burst).Seconds() + d.rate*d.factor*(watched.Until+d.burst+10*second-d.changeAt).Seconds()
	s := d.scenario
	s.Job.Calls = max(2000, int(calls))
	if d.doomedRows > 0 {
		s = s.doomed(d.doomedRows, d.random.IntN(500), s.Conditions.DoomedWait)
	}
	s.Job.Workers += d.doomedRows
	if d.calm > 0 {
		s = s.also(reaches(backShare*d.rate*d.factor, watched))
	}
	d.note("%d calls from %d workers", s.Job.Calls, s.Job.Workers)
	return s.Target(strings.Join(d.notes, "; "), drawnRatio, Unbounded)
}

type drawing struct {
	random   *rand.Rand
	scenario Scenario
	notes    []string
	// rate is the limit at the start, and burst how many seconds of it may go at once.
	rate  float64
	burst time.Duration
	// calm is when the last nuisance that ends has ended.
	calm, changeAt time.Duration
	factor         float64
	doomedRows     int
}

func (d *drawing) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// between draws evenly on a logarithmic scale.
func (d *drawing) between(least, most float64) float64 {
	return least * math.Pow(most/least, d.random.Float64())
}

func (d *drawing) seconds(least, most float64) time.Duration {
	return time.Duration(d.between(least, most)) * second
}

func pick[T testserver.Style | time.Duration | float64](d *drawing, choices ...T) T {
	return choices[d.random.IntN(len(choices))]
}

func (d *drawing) limiter() {
	d.rate, d.factor = math.Round(d.between(4, 60)), 1
	d.burst = pick(d, second, 2*second, 5*second, 10*second, 30*second)
	latency := time.Duration(d.between(5, 500)) * ms
	count := int(d.rate * d.burst.Seconds())
	var limit testserver.Limit
	var work testserver.Span
	stated := []testserver.Style{testserver.IETF, testserver.Express}
	switch d.random.IntN(4) {
	case 0:
		limit, stated = perSecond(d.rate, count), []testserver.Style{testserver.GCRA, testserver.UntilFull}
	case 1:
		limit = window{Limit: count, Length: d.burst, Kind: testserver.WindowKind(d.random.IntN(2))}
	case 2:
		limit = window{Limit: count, Length: d.burst, Kind: testserver.Sliding + testserver.WindowKind(d.random.IntN(2))}
	default:
		open := int(d.between(4, 60))
		mean := time.Duration(float64(open) / d.rate * float64(second))
		limit, work, stated = testserver.OpenCap(open), testserver.Span{Min: mean / 2, Max: 3 * mean / 2}, nil
		// A client cannot see that a place is free until the answer has reached it.
		latency = min(latency, mean/10)
		// The ideal client can, which over a job is worth about this burst.
		d.rate, d.burst = float64(open)/(mean+latency).Seconds(), 15*second
		d.note("work of %v to %v", work.Min.Round(ms), work.Max.Round(ms))
	}
	style := pick(d, append(stated, testserver.Silent, testserver.RetryAfter)...)
	// Enough for the highest limit that a change can bring, and for the calls that noise holds up.
	workers := int(3*d.rate*(latency+work.Max).Seconds() + d.rate + d.between(8, 200))
	d.scenario = styled(style, limit, 0, workers).roundTrip(latency).working(work.Min, work.Max)
	d.note("%T%+v, %v, round trip %v", limit, limit, style, latency)
}

// during draws a period that starts in the first minute.
func (d *drawing) during(least, most float64) period {
	p := pause(d.seconds(2, 60), d.seconds(least, most))
	d.calm = max(d.calm, p.Until)
	return p
}

func (d *drawing) noise() {
	noise := testserver.Noise{Share: math.Round(d.between(5, 80)) / 1000, RetryAfter: pick(d, 0, second, 2*second)}
	if d.random.IntN(2) == 0 {
		noise.During = d.during(10, 90)
	}
	d.scenario.Conditions.Noise = noise
	d.note("noise %+v", noise)
}

func (d *drawing) badRows() {
	d.doomedRows, d.scenario.Conditions.DoomedWait = int(d.between(1, 12)), pick(d, second, 5*second, minute)
	d.note("%d bad rows told to wait %v", d.doomedRows, d.scenario.Conditions.DoomedWait)
}

func (d *drawing) stray() {
	d.scenario.Conditions.Strays = []period{d.during(5, 90)}
	d.note("stray wait %+v", d.scenario.Conditions.Strays[0])
}

func (d *drawing) outage() {
	d.scenario.Conditions.Outages, d.scenario.Job.Resubmits = []period{d.during(3, 60)}, true
	d.note("outage %+v", d.scenario.Conditions.Outages[0])
}

func (d *drawing) change() {
	d.changeAt, d.factor = d.seconds(20, 90), pick(d, 0.25, 0.5, 2, 3)
	if open, isCap := d.scenario.Told.(testserver.OpenCap); isCap {
		d.factor = math.Round(float64(open)*d.factor) / float64(open)
	}
	d.calm = max(d.calm, d.changeAt)
	d.scenario = d.scenario.changing(d.changeAt, d.factor)
	d.note("limit times %.2f at %v", d.factor, d.changeAt)
}
