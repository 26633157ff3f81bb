package limit

import "math"

// Noise is refusals that have nothing to do with the rate. It shows as a
// refusal below a rate that the server has already accepted.
//
// The learner does not cut for that, but lets another request take the refused
// one's place. If the refusal was noise, the server has room for it. If it was
// the limit, that request is refused too, and the next, and only such a cluster
// lowers the rate.
//
// With 5% noise, five refusals spread over a hundred requests change nothing,
// and five within ten requests are the limit.

const (
	// The share of refusals that passes without notice is noiseAllowance times the
	// noise, which is known only roughly, or limitAllowance of what a limit would give.
	noiseAllowance, limitAllowance = 2, 0.4
	// Until youngNoise refusals have measured the noise, it is taken to be at least likelyNoise.
	youngNoise, likelyNoise = 6, 0.03
	// rareCluster is the logarithm of how seldom a refusal may start a cluster by chance.
	rareCluster = 6
	// mostCluster is about the most refusals that it takes to show a cluster.
	mostCluster = 6
	// clusterDisbelief outweighs the lone refusal or two that a true limit gives
	// before a cluster. fullBelief lets noise that has ended be forgotten in a few probes.
	clusterDisbelief, fullBelief = 2, 10
	// futileCuts in a row, that have brought the rate below futileBelow of the best
	// proof, show noise so heavy that it always comes in clusters.
	futileCuts, futileBelow = 5, 0.6
	// noiseMemory is the requests after which the counts are halved. Noise comes and goes.
	noiseMemory = 1000
	// leastSeen keeps a few refusals from passing for a large share.
	leastSeen = 80
	// worstNoise bounds the share, so that a cluster can always stand out.
	worstNoise = 0.4
)

// Noise is what is known of the refusals that no rate avoids.
type Noise struct {
	// Of the requests Seen lately, Refused were noise.
	Seen, Refused float64
	// Belief rises with each refusal that turns out to be noise, and falls with each cluster.
	Belief float64
	// Pending refusals may yet turn out to be a cluster. Excess is how far they are above the allowance.
	Pending, Excess float64
}

func (n *Noise) known() bool { return n.Belief >= 1 }

func (n *Noise) share() float64 {
	share := min(n.Refused/max(n.Seen, leastSeen), worstNoise)
	if n.Refused < youngNoise {
		return max(share, likelyNoise)
	}
	return share
}

// allowance takes the share that a true limit would refuse.
func (n *Noise) allowance(limited float64) float64 {
	return max(noiseAllowance*n.share(), limitAllowance*limited)
}

// send counts requests, each of which excuses a part of a refusal. safe says
// that the rate is no more than the server has accepted. Above that the share
// is not measured, or a limit could come to pass for noise.
func (n *Noise) send(count, limited float64, safe bool) {
	if !n.known() && n.Pending == 0 {
		*n = Noise{}
		return
	}
	measuring := safe || n.Refused < youngNoise
	if measuring {
		n.Seen += count
	}
	if n.Seen > noiseMemory {
		n.Seen, n.Refused, n.Belief = n.Seen/2, n.Refused/2, n.Belief/2
	}
	if n.Excess -= count * n.allowance(limited); n.Excess > 0 {
		return
	}
	if measuring {
		n.Refused += n.Pending
	}
	n.Belief, n.Pending, n.Excess = min(n.Belief+n.Pending, fullBelief), 0, 0
}

// tolerate notes a refusal, and says whether it may still be noise.
func (n *Noise) tolerate(limited float64) bool {
	// The chance of an excess falls by about this power of e with each refusal.
	steepness := 0.45 + 1.2*math.Log(n.allowance(limited)/n.share())
	if n.Pending, n.Excess = n.Pending+1, n.Excess+1; n.Excess <= max(rareCluster/steepness, 1.5) {
		return true
	}
	n.Belief, n.Pending, n.Excess = max(0, n.Belief-clusterDisbelief), 0, 0
	return false
}

// assume takes a share of refusals for noise, without further test.
func (n *Noise) assume(share float64) {
	*n = Noise{Seen: leastSeen, Refused: share * leastSeen, Belief: fullBelief}
}
