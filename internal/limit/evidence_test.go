package limit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheProbesPath(t *testing.T) {
	p := guessAt(10).trusted(300)
	for seconds, want := range map[Seconds]float64{0: 9.8, 30: 10, 60: 10.2, 78: 10.82, 85: 21.64, 92: 43.28} {
		p.Progress = seconds.at(p.Estimate)
		assert.InDelta(t, want, p.rate(0.06), 0.01, "after %v s", seconds)
	}
	p.Progress = Seconds(118).at(p.Estimate)
	assert.InDelta(t, 21.64, p.rate(5), 0.01, "it doubles more slowly where refusals take 5 s to come back")
}

func TestAFullCycle(t *testing.T) {
	for perSecond, want := range map[float64]Seconds{0.5: 110, 5: 31, 20: 15, 1000: 8} {
		assert.InDelta(t, float64(want), float64(timeFor(fullCycle(perSecond), perSecond)), 0.01, "at %v a second", perSecond)
	}
}

func TestNoiseAndClusters(t *testing.T) {
	fivePercent := strings.Repeat("x"+strings.Repeat(".", 19), 20)
	for name, row := range map[string]struct {
		// Each character is a request, and an x is refused.
		requests string
		clusters int
		known    bool
	}{
		"a lone refusal is noise":    {"x" + strings.Repeat(".", 30), 0, true},
		"so is a steady share":       {fivePercent, 0, true},
		"and two close together":     {fivePercent + "x.x" + strings.Repeat(".", 30), 0, true},
		"refused replacements":       {"x..x..x..x", 1, false},
		"stand out from noise too":   {fivePercent + strings.Repeat("x..", 8), 1, true},
		"noise that ended is forgot": {fivePercent + strings.Repeat(".", 4*noiseMemory), 0, false},
	} {
		var n Noise
		clusters, v := 0, view{limited: 0.25, safe: true}
		for _, request := range row.requests {
			if n.send(1, v); request == 'x' {
				if n.count(v); !n.tolerate(v) {
					clusters++
				}
			}
		}
		assert.Equal(t, row.clusters, clusters, name)
		assert.Equal(t, row.known, n.known(), name)
	}
}

func TestDescent(t *testing.T) {
	for name, row := range map[string]struct {
		accepted []float64
		noise    bool
	}{
		"less is accepted at each cut": {[]float64{20, 14, 9, 6}, true},
		"the limit fell to 6":          {[]float64{20, 14, 6, 6}, false},
	} {
		var d Descent
		var at Tally
		var found float64
		for _, perSecond := range row.accepted {
			at = Tally{At: at.At.Add(timeFor(20, perSecond)), Sent: at.Sent + 30, Passed: at.Passed + 20}
			found = d.cut(at)
		}
		assert.Equal(t, row.noise, found > 0.3, name)
	}
}

func TestWhenACapIsSet(t *testing.T) {
	worked := refusal{passed: 100, paced: 15, trip: 1, feedback: 0.06}
	instant, paced, named := worked, worked, worked
	instant.trip, paced.paced, named.declared = 0.07, 30, true
	for name, row := range map[string]struct {
		refusal refusal
		opens   []float64
		want    float64
	}{
		"refused near the peak":            {worked, []float64{21, 20}, 20},
		"once is not enough":               {worked, []float64{21}, 0},
		"unless the server says why":       {named, []float64{21}, 21},
		"refused with few open":            {worked, []float64{21, 9}, 0},
		"answers are as quick as refusals": {instant, []float64{21, 20}, 0},
		"pacing was faster":                {paced, []float64{21, 20}, 0},
		"a cap that is too high":           {worked, []float64{22, 22, 21, 20}, 20},
		"a cap that cures nothing":         {worked, []float64{21, 20, 19, 18, 17, 16, 15, 14, 13}, 0},
	} {
		c := OpenCap{Peak: 22}
		for _, row.refusal.open = range row.opens {
			c.explains(row.refusal)
		}
		assert.Equal(t, row.want, c.Cap, name)
	}
}

func TestWhatRefusalsDoToACap(t *testing.T) {
	for name, row := range map[string]struct {
		opens       []float64
		want        float64
		wantsMisses int
	}{
		"one just below lowers it by one":        {[]float64{19}, 19, 1},
		"a few far below follow a limit's fall":  {[]float64{4, 4, 4}, 6, 3},
		"those above it are not held against it": {[]float64{25, 25, 25, 25, 25, 25, 25}, 13, 0},
	} {
		var c OpenCap
		c.impose(0, 20)
		for _, open := range row.opens {
			c.explains(refusal{open: open, passed: 100, trip: 1, feedback: 0.001})
		}
		assert.Equal(t, row.want, c.Cap, name)
		assert.Equal(t, row.wantsMisses, c.Misses, name)
	}
}

func TestNoiseBelowThePeakNeitherSetsACapNorSpoilsOne(t *testing.T) {
	c := OpenCap{Peak: 22}
	suspect := func(open float64) { c.suspect(refusal{open: open, passed: 100, paced: 15, trip: 1, feedback: 0.06}) }
	for range 2 * suspectVotes {
		suspect(20)
	}
	assert.Zero(t, c.Cap)
	for range suspectVotes {
		suspect(3)
		suspect(22)
	}
	assert.EqualValues(t, 22, c.Cap)
}

func TestACapIsRaisedEverFaster(t *testing.T) {
	var c OpenCap
	c.impose(0, 20)
	var caps []float64
	for answer := Instant(0); answer < 400; answer++ {
		before := c.Cap
		if c.accept(1+answer/100, Ticket{At: 1 + answer/100, Open: c.Cap - 1}); c.Cap != before {
			caps = append(caps, c.Cap)
		}
	}
	assert.Equal(t, []float64{21, 23, 27, 34}, caps)
}

func TestAGuessedRampOpensFewBeforeTheFirstResponse(t *testing.T) {
	s := NewSet(0, &Config{Ramp: RampRule{Floor: 1000, Period: 1, Provisional: true}})
	var first Ticket
	now := Instant(0)
	for ; s.Check(now, Demand{}).Cause != ByOpen; now += 0.002 {
		first = s.Spend(now, Demand{})
	}
	assert.EqualValues(t, blindOpen, s.Traffic.InFlight)
	assert.InDelta(t, float64(blindTime), float64(now.Add(s.Check(now, Demand{}).Wait)), 0.01)
	s.Observe(now, first, Outcome{Succeeded: true})
	assert.Zero(t, s.Check(now, Demand{}))
}
