package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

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
	noiseAllowance, limitAllowance = 1.7, 0.4
	// Before any is measured, noise is taken to be priorRefused in priorSeen requests.
	priorRefused, priorSeen = 1.2, 40
	// The first youngNoise refusals are counted at any rate, to have something to go by.
	youngNoise = 6
	// rareCluster is the logarithm of how seldom a refusal may start a cluster by chance.
	rareCluster = 6
	// mostCluster is about the most refusals that it takes to show a cluster.
	mostCluster = 6
	// clusterDisbelief outweighs the lone refusal or two that a true limit gives
	// before a cluster. fullBelief lets noise that has ended be forgotten in a few probes.
	clusterDisbelief, fullBelief = 2, 10
	// noiseMemory is the requests after which the counts are halved. Noise comes and goes.
	noiseMemory = 1000
	// assumedSeen is the weight, in requests, of a share that a descent showed.
	assumedSeen = 200
	// worstNoise bounds the share, so that a cluster can always stand out.
	worstNoise = 0.4
)

// Noise is what is known of the refusals that no rate avoids.
type Noise struct {
	// Of the requests Seen lately, Refused were let pass.
	Seen, Refused float64
	// Belief rises with each refusal that turns out to be noise, and falls with each cluster.
	Belief float64
	// Pending refusals may yet turn out to be a cluster. Excess is how far they are above the allowance.
	Pending, Excess float64
}

func (n *Noise) known() bool { return n.Belief >= 1 }

// view is what noise is judged by, beside its own counts.
type view struct {
	// limited is the share that a true limit would refuse.
	limited float64
	// safe says that the rate is no more than the server has accepted. Above
	// that the share is not measured, or a limit could come to pass for noise.
	safe bool
}

func (n *Noise) established() bool { return n.Belief > fullBelief/2 }

// count takes any refusal. Once noise is established, leaving out the clusters
// that come by chance would make its share too low.
func (n *Noise) count(v view) {
	if v.safe && n.established() {
		n.Refused++
	}
}

// share errs high, by half of what chance may have taken off it.
func (n *Noise) share() float64 {
	return min((n.Refused+priorRefused+math.Sqrt(n.Refused)/2)/(n.Seen+priorSeen), worstNoise)
}

// assume takes a share of refusals for noise, without further test.
func (n *Noise) assume(share float64) {
	*n = Noise{Seen: assumedSeen, Refused: share * assumedSeen, Belief: fullBelief}
}

func (n *Noise) allowance(v view) float64 {
	return max(noiseAllowance*n.share(), limitAllowance*v.limited)
}

// send counts requests, each of which excuses a part of a refusal.
func (n *Noise) send(count float64, v view) {
	if !n.known() && n.Pending == 0 {
		*n = Noise{}
		return
	}
	if v.safe || !n.established() && n.Refused < youngNoise {
		n.Seen += count
	}
	if n.Seen > noiseMemory {
		n.Seen, n.Refused, n.Belief = n.Seen/2, n.Refused/2, n.Belief/2
	}
	if n.Excess -= count * n.allowance(v); n.Excess <= 0 {
		n.settle(n.Pending, !n.established() && (v.safe || n.Refused < youngNoise))
	}
}

// settle ends a spell of refusals, and may count them into the share.
func (n *Noise) settle(belief float64, counted bool) {
	if counted {
		n.Refused += n.Pending
	}
	n.Belief, n.Pending, n.Excess = Clamp(n.Belief+belief, 0, fullBelief), 0, 0
}

// tolerate notes a refusal, and says whether it may still be noise.
func (n *Noise) tolerate(v view) bool {
	// The chance of an excess falls by about this power of e with each refusal.
	steepness := 0.45 + 1.2*math.Log(n.allowance(v)/n.share())
	if n.Pending, n.Excess = n.Pending+1, n.Excess+1; n.Excess <= max(rareCluster/steepness, 1.5) {
		return true
	}
	n.settle(-clusterDisbelief, false)
	return false
}
