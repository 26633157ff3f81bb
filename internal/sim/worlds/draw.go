package worlds

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

// The families that are scored apart from the rest.
const (
	Backends  = "overloaded backend"
	Several   = "several clients"
	Rivals    = "rival loop"
	Bursts    = "bursts of live calls"
	Unlimited = "no limit"
)

// family is a way to draw a world.
type family struct {
	name string
	// weight is how many worlds of each round of seeds it has.
	weight int
	limit  func(*drawing)
	trait  func(*drawing)
	// extras are the traits that it may have besides.
	extras []func(*drawing)
}

var (
	advised   = []func(*drawing){misadvise}
	nuisances = []func(*drawing){noise, badRows, outage, change, misadvise}
	anyTrait  = slices.Concat(nuisances, []func(*drawing){nest, nodes, stale, skew, countRefusals, costs, ban})

	families = []family{
		{"silent bucket", 2, silent(bucket), nil, nil},
		{"silent window", 4, silent(window), nil, nil},
		{"stated limit", 3, stated(bucketOrWindow), nil, nil},
		{"nested limits", 4, either(bucketOrWindow), nest, anyTrait},
		{"nodes that count apart", 2, either(bucketOrWindow), nodes, anyTrait},
		{"stale headers", 1, stated(bucketOrWindow), stale, anyTrait},
		{"skewed clock", 1, stated(window), skew, anyTrait},
		{"refusals count", 2, either(movingWindow), countRefusals, anyTrait},
		{"delays, then refuses", 2, either(leaky), nil, nuisances},
		{"costs by route", 2, either(bucketOrWindow), costs, anyTrait},
		{"untrue Retry-After", 2, either(bucketOrWindow), misadvise, anyTrait},
		{"noise", 1, either(bucketOrWindow), noise, anyTrait},
		{"bad rows", 1, either(bucketOrWindow), badRows, anyTrait},
		{"bans", 1, either(bucketOrWindow), ban, anyTrait},
		{"outage", 1, either(bucketOrWindow), outage, anyTrait},
		{"change of limit", 2, either(bucketOrWindow), change, anyTrait},
		{"cap on open requests", 2, openCap, nil, nuisances},
		{Backends, 2, backend, nil, nil},
		{Several, 3, either(bucketOrWindow), several, advised},
		{Rivals, 2, either(bucketOrWindow), rival, advised},
		{Bursts, 2, either(bucketOrWindow), bursts, nil},
		{Unlimited, 1, unlimited, nil, nil},
	}
)

// Round is how many seeds in a row hold every family in its proportion.
var Round = len(turns)

var turns = func() (turns []*family) {
	for i := range families {
		turns = append(turns, slices.Repeat([]*family{&families[i]}, families[i].weight)...)
	}
	return turns
}()

// anotherTrait is the chance of a first extra trait, and then of a second.
const anotherTrait = 0.35

// Draw makes the world of a seed.
func Draw(seed uint64) World {
	f := turns[seed%uint64(Round)]
	d := &drawing{World: World{Seed: seed, Family: f.name}, random: rand.New(rand.NewPCG(seed, 5))}
	d.job()
	if f.limit(d); f.trait != nil {
		f.trait(d)
	}
	for extra := 0; extra < 2 && f.extras != nil && d.chance(anotherTrait); extra++ {
		pick(d, f.extras...)(d)
	}
	d.Job.Workers += len(d.Job.Doomed)
	return d.World
}

type drawing struct {
	World
	random *rand.Rand
	// rate is the calls a second that the first limit allows, and length its window or the time for its bucket to fill.
	rate   float64
	length time.Duration
	stated bool
	// has keeps a trait from being drawn twice.
	has []string
}

// job draws a size, and a rate at which it takes from ten seconds to twenty minutes.
func (d *drawing) job() {
	d.Job.Calls = int(d.between(50, 5001))
	d.Job.Workers = min(d.Job.Calls, pick(d, 1, 4, 8, 8, 16, 16, 32, 32, 64, 64, 128, 256, 512))
	d.Job.Reads = pick(d, 0, 0, 5, 10)
	d.Conditions.Latency = time.Duration(d.between(10, 400)) * ms
	calls := float64(d.Job.Calls)
	d.rate = d.between(max(0.5, calls/1200), min(150, calls/10))
}

// span is about how long the job takes.
func (d *drawing) span() time.Duration {
	return time.Duration(float64(d.Job.Calls) / d.rate * float64(second))
}

// during draws a share of the job's span, in whole seconds.
func (d *drawing) during(least, most float64) time.Duration {
	return max(second, time.Duration(d.between(least, most)*float64(d.span())).Round(second))
}

// lacks says whether the world is without the trait so far, and marks it as had.
func (d *drawing) lacks(trait string) bool {
	if slices.Contains(d.has, trait) {
		return false
	}
	d.has = append(d.has, trait)
	return true
}

func (d *drawing) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// between draws evenly on a logarithmic scale.
func (d *drawing) between(least, most float64) float64 {
	return least * math.Pow(most/least, d.random.Float64())
}

func (d *drawing) chance(probability float64) bool { return d.random.Float64() < probability }

func pick[T any](d *drawing, choices ...T) T { return choices[d.random.IntN(len(choices))] }

func describe(limit testserver.Limit) string {
	switch l := limit.(type) {
	case testserver.Window:
		return fmt.Sprintf("%v %d in %v", l.Kind, l.Limit, l.Length)
	case testserver.Bucket:
		return fmt.Sprintf("bucket of %d at %.3g/s", l.Capacity, l.PerSecond)
	case testserver.Leaky:
		return fmt.Sprintf("%s that queues %d", describe(l.Bucket), l.Queue)
	case testserver.Backend:
		return fmt.Sprintf("%d slots, queue %d, timeout %v", l.Slots, l.Queue, l.Timeout)
	}
	return fmt.Sprintf("%d open", limit)
}
