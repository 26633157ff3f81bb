package limit

import "math"

// A refusal is about the rate only if slowing down cures it. Refusals that go
// on at a rate well below what the server has accepted are noise. Once their
// share is known, only refusals in excess of it count.
//
// Say that 5 of 100 requests are refused at nine tenths of the accepted rate.
// The noise is then 5%. From there on, five refusals in a hundred requests
// change nothing, and five in ten lower the rate.

const (
	// The part of an accepted rate at which noise is sampled: of one that is
	// proven, and of one that was seen over a few requests.
	belowProof, belowGlimpse = 0.9, 0.75
	// A sample runs until it has sampleRefusals, or should have had them.
	sampleRefusals              = 5
	leastSample, greatestSample = 30, 600
	// sampleMemory is the weight that earlier samples keep. Noise comes and goes.
	sampleMemory = 0.7
	// leastEvidence is more than the one refusal that any accident explains.
	leastEvidence = 1.5
	// noiseAllowance, times the share and plus noiseLeeway, is the share that
	// passes without notice. The share itself is known only roughly.
	noiseAllowance, noiseLeeway = 1.3, 0.005
	// Chance brings leastExcess refusals above the allowance, and excessPerShare
	// times the share more, about once in some thousands of requests.
	leastExcess, excessPerShare = 3, 30
	// worstNoise bounds the share, so that a limit cannot hide behind it.
	worstNoise = 0.6
)

// Noise is what is known of the refusals that no rate avoids.
type Noise struct {
	// Sampled requests were sent well below the limit, and Refused all the same.
	Sampled, Refused float64
	// Excess is the recent refusals above the allowance, as of request Number.
	Excess, Number float64
}

func (n *Noise) share() float64 {
	if n.Refused < leastEvidence {
		return 0
	}
	return min(n.Refused/n.Sampled, worstNoise)
}

func (n *Noise) addSample(requests, refused float64) {
	n.Sampled, n.Refused = sampleMemory*n.Sampled+max(requests, refused), sampleMemory*n.Refused+refused
	n.Excess = 0
}

// explains notes the refusal of a request, and says whether noise accounts for it.
func (n *Noise) explains(number float64) bool {
	share := n.share()
	if share == 0 {
		return false
	}
	// The fewer refusals it was measured by, the further above the truth may lie.
	allowed := min(share*(noiseAllowance+1/math.Sqrt(n.Refused))+noiseLeeway, (1+share)/2)
	n.Excess = max(0, n.Excess-allowed*max(0, number-n.Number)) + 1
	if n.Number = max(n.Number, number); n.Excess <= leastExcess+excessPerShare*min(share, 0.1) {
		return true
	}
	n.Excess = 0
	return false
}

// Sample is a spell at a low rate, to see whether the refusals stop.
type Sample struct {
	// From is the number of its first request, and Size how many it may run to.
	From, Size float64
	Refused    float64
	Rate       float64
	// Expected is the share that was refused just before.
	Expected float64
}

// newSample plans one to follow a span, and to come before a probe.
func (n *Noise) newSample(from float64, after span, proof float64, next Probe) *Sample {
	share := max(after.share(), n.share())
	s := &Sample{From: from, Size: clamp(sampleRefusals/share, leastSample, greatestSample), Rate: belowGlimpse * after.accepted(0), Expected: share}
	if proof > 0 {
		s.Rate = belowProof * proof
	}
	if n.share() > 0 {
		// It only adds to earlier samples.
		s.Size = min(s.Size, leastSample+fullCycle(next.Estimate)/2)
	}
	return s
}

// spoilt says that the share rose at the lower rate, so the limit has fallen further.
func (s *Sample) spoilt(requests float64) bool { return s.Refused/requests > 3*s.Expected+0.1 }
