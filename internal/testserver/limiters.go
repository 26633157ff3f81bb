package testserver

import (
	"math"
	"time"
)

// Limit is the figures of one limiter: a Bucket, a Window, an OpenCap, NoLimit, a Leaky or a Backend.
type Limit interface {
	start(now time.Time) limiter
}

// limiter is a server's own counter.
type limiter interface {
	// look says what would become of a request of that cost, and spends nothing.
	look(now time.Time, cost float64) decision
	// spend charges a request, and release follows when the server has done its work.
	spend(now time.Time, c charge)
	release(now time.Time, c charge)
	// resize multiplies the limit.
	resize(now time.Time, factor float64)
	clone() limiter
}

// charge is what one request takes from one limiter.
type charge struct {
	cost float64
	// refund comes back, and flow is taken each second until, the work is done.
	refund, flow float64
	work         time.Duration
}

type decision struct {
	now       time.Time
	admitted  bool
	limit     int
	remaining int
	rate      float64       // sustained units a second
	length    time.Duration // of the window, or for an empty bucket to fill
	wait      time.Duration // what the server would tell a refused caller
	reset     time.Duration // until the window ends or the bucket is full
	soonest   time.Duration // before which looking again is pointless, unless a request ends
	delay     time.Duration // for which an admitted request would queue

	// The server adds the rest.
	name   string // of the claim that decided
	banned bool
	call   *incoming
	each   []decision // one for each claim, if there are several
}

// forever is a wait that only the end of another request can cut short.
const forever = 1000 * time.Hour

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func scaled(count int, factor float64) int { return max(1, int(math.Round(float64(count)*factor))) }

// Bucket is a token bucket's size and refill. GCRA and nginx's leaky bucket admit the same requests.
type Bucket struct {
	Capacity  int
	PerSecond float64
}

// PerMinute is a bucket that holds, and refills in a minute, that many tokens.
func PerMinute(tokens int) Bucket { return Bucket{tokens, float64(tokens) / 60} }

type tokenBucket struct {
	Bucket
	spent, flow float64
	at          time.Time
}

func (b Bucket) start(now time.Time) limiter { return &tokenBucket{Bucket: b, at: now} }

func (b *tokenBucket) refill(now time.Time) {
	b.spent = max(0, b.spent-now.Sub(b.at).Seconds()*(b.PerSecond-b.flow))
	b.at = now
}

func (b *tokenBucket) look(now time.Time, cost float64) decision {
	const rounding = 1e-9
	b.refill(now)
	left := float64(b.Capacity) - b.spent
	wait := seconds(max(0, cost-left) / b.PerSecond)
	return decision{
		now: now, admitted: left >= cost-rounding, limit: b.Capacity, remaining: max(0, int(left+rounding)), rate: b.PerSecond,
		length: seconds(float64(b.Capacity) / b.PerSecond), wait: wait, soonest: wait, reset: seconds(b.spent / b.PerSecond),
	}
}

func (b *tokenBucket) spend(now time.Time, c charge) {
	b.refill(now)
	b.spent, b.flow = b.spent+c.cost, b.flow+c.flow
}

func (b *tokenBucket) release(now time.Time, c charge) {
	b.refill(now)
	b.spent, b.flow = max(0, b.spent-c.refund), b.flow-c.flow
}

func (b *tokenBucket) resize(now time.Time, factor float64) {
	b.become(now, Bucket{scaled(b.Capacity, factor), b.PerSecond * factor})
}

// become keeps the tokens that are left, as far as they fit.
func (b *tokenBucket) become(now time.Time, next Bucket) {
	b.refill(now)
	left := min(float64(b.Capacity)-b.spent, float64(next.Capacity))
	b.Bucket, b.spent = next, float64(next.Capacity)-left
}

func (b *tokenBucket) clone() limiter { c := *b; return &c }

// OpenCap is how many requests a server works on at once. Options.Work says how long each takes.
type OpenCap int

// NoLimit admits everything.
const NoLimit = OpenCap(math.MaxInt32)

type openCount struct{ limit, open int }

func (c OpenCap) start(time.Time) limiter { return &openCount{limit: int(c)} }

func (c *openCount) look(now time.Time, _ float64) decision {
	return decision{now: now, admitted: c.open < c.limit, limit: c.limit, remaining: max(0, c.limit-c.open), soonest: forever}
}

func (c *openCount) spend(time.Time, charge)            { c.open++ }
func (c *openCount) release(time.Time, charge)          { c.open-- }
func (c *openCount) resize(_ time.Time, factor float64) { c.limit = scaled(c.limit, factor) }
func (c *openCount) clone() limiter                     { d := *c; return &d }
