package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

// Some servers limit how many requests are open at once, not how fast they come.
// Their refusals come only when about the most are open that ever were, and come
// back sooner than answers do. After a few such refusals the client stops pacing
// and keeps below that number instead. It tries one more now and then, and goes
// back to pacing if refusals keep coming below the cap.
//
// Refused with 21, 20 and 22 others open, and never accepted with more than 22,
// the client keeps at most 20 open.

const (
	// firstVotes refusals near the peak set a cap. Each cap that proves wrong quadruples that.
	// It takes suspectVotes if they may be noise.
	firstVotes, suspectVotes = 2, 6
	// nearPeak is how close to the most that were open a refusal must come. The
	// client's count includes requests that are on their way, so it is rough.
	nearPeak = 0.8
	// workFactor is how much longer an answer must take than a refusal, for the
	// server to be holding requests open at all.
	workFactor = 1.8
	// leastTurnover, in numbers open, is how many must have passed for the peak to mean anything.
	leastTurnover = 1.25
	// keptThroughput is the least part of the paced rate that a cap must allow.
	// Once one has proved wrong, the next must promise secondGain of it.
	keptThroughput, secondGain = 0.9, 1.08
	// allowedMisses is how many refusals a cap may draw with no calm between them.
	allowedMisses = 5
	// The cap is raised after calmAnswers, or after longestCycle if that brings
	// leastFullRequests. A raise that draws no refusal is followed sooner by a larger one.
	calmAnswers = 250
	// leastCrowd is the fewest open requests that can explain a lockout.
	leastCrowd = 8
)

// OpenCap finds a limit on open requests.
type OpenCap struct {
	// Cap is the most that may be open, or zero while that is only suspected.
	Cap float64
	// Peak is the most others that were open for an accepted request, and
	// Lowest the fewest for any of the Votes refusals in a row that came near it.
	Peak, Lowest float64
	Votes, Wrong int
	// Proven is the cap before the latest raises, and Step the last of those.
	Proven, Step float64
	// Misses counts the refusals below the cap since the last calm.
	Misses int
	// Calm counts the answers at the cap since ChangedAt. Before RaiseAfter, none raises it.
	Calm                  float64
	ChangedAt, RaiseAfter Instant
}

// raised says that the cap is being tried above the one that is known to hold.
func (c *OpenCap) raised() bool { return c.Cap > c.Proven }

// accountsFor says that a request had more others open than the cap is known to allow.
func (c *OpenCap) accountsFor(open float64) bool { return c.Cap > 0 && open >= c.Proven }

// miss counts a refusal against the cap, unless it bears the cap out.
func (c *OpenCap) miss(open float64) {
	if !c.accountsFor(open) {
		c.Misses++
	}
}

func (c *OpenCap) accept(now Instant, ticket Ticket) {
	c.Peak = max(c.Peak, ticket.Open)
	if c.Cap == 0 || ticket.Open+1 < c.Cap || ticket.At <= c.ChangedAt || now < c.RaiseAfter {
		return
	}
	c.Calm++
	raising := c.Step > 0 && c.Calm >= max(quickCycle, 2*c.Cap)
	if raising || c.Calm >= max(calmAnswers, 2*c.Cap) || c.Calm >= leastFullRequests && now > c.ChangedAt.Add(longestCycle) {
		if !raising {
			c.Misses = 0
		}
		c.Proven, c.Step = c.Cap, Clamp(2*c.Step, 1, math.Ceil(c.Cap/4))
		c.Cap, c.Calm, c.ChangedAt = c.Cap+c.Step, 0, now
	}
}

// refusal is a refusal that noise does not explain, with the traffic at that time.
type refusal struct {
	now  Instant
	open float64
	// paced is the rate that was accepted without a cap, or zero.
	paced float64
	// passed counts the requests that the server has taken.
	passed float64
	// trip is an answer's round trip, and feedback a refusal's.
	trip, feedback Seconds
	// declared says that the server named the number of open requests as the cause.
	declared bool
}

// explains takes a refusal, and says whether a cap is in force that accounts for it.
func (c *OpenCap) explains(r refusal) bool {
	if c.Cap == 0 {
		c.vote(r, firstVotes)
		return c.Cap > 0
	}
	if c.miss(r.open); c.raised() {
		c.impose(r.now, Clamp(r.open, c.Proven, c.Cap-1))
	} else {
		// A request can be overtaken on its way, so its count is believed by half.
		c.impose(r.now, min(c.Cap-1, (c.Cap+r.open)/2))
		// It may have been noise, so the old cap is soon tried again.
		c.Step = 0.5
	}
	if !r.declared && (c.Misses > allowedMisses || r.gain(c.Cap) < keptThroughput) {
		*c = OpenCap{Wrong: c.Wrong + 1}
	}
	return c.Cap > 0
}

// suspect takes a refusal that passed for noise, and says whether that has set
// a cap. One with fewer open than the server has accepted is taken for noise, and has no vote.
func (c *OpenCap) suspect(r refusal) bool {
	if c.Cap == 0 && r.open >= c.Peak {
		c.vote(r, suspectVotes)
		return c.Cap > 0
	}
	return false
}

// gain is the rate that a cap would allow, over the paced one.
func (r refusal) gain(open float64) float64 { return open / r.trip.At(r.paced) }

func (c *OpenCap) wantedGain() float64 {
	if c.Wrong > 0 {
		return secondGain
	}
	return keptThroughput
}

func (c *OpenCap) vote(r refusal, needed int) {
	if c.Votes == 0 || c.Lowest+1 < nearPeak*c.Peak {
		c.Votes, c.Lowest = 0, r.open
	}
	c.Votes, c.Lowest = c.Votes+1, min(c.Lowest, r.open)
	switch {
	case r.declared:
		c.impose(r.now, r.open)
	case r.open < 1 || r.open+1 < nearPeak*c.Peak || r.trip > 0 && r.trip < workFactor*r.feedback:
		c.Votes, c.Peak = 0, 0
	case c.Votes >= needed<<min(2*c.Wrong, 16) && r.trip > 0 && r.passed >= leastTurnover*r.open+2 && r.gain(c.Lowest) >= c.wantedGain():
		c.impose(r.now, c.Lowest)
	}
}

func (c *OpenCap) impose(now Instant, open float64) {
	c.Cap = max(1, math.Floor(open))
	c.Proven, c.Step, c.Calm, c.ChangedAt = c.Cap, 0, 0, now
}

// crowded says whether that many open requests can explain a lockout.
func (c *OpenCap) crowded(r refusal) bool {
	return r.open >= leastCrowd && r.open+1 >= nearPeak*c.Peak && r.trip >= workFactor*r.feedback
}
