package set

// Noise that is heavy enough always comes in clusters, and each cluster lowers
// the rate. It shows in what the server accepts: a limit goes on accepting as
// much while we slow down towards it, and noise accepts less and less.
//
// If 30 requests at a time are accepted at 20, 14, 9 and 6 a second, with a third
// refused each time, that third is noise.

const (
	// A step is stepRequests, accepted at under stepFall of the last step's rate,
	// with at least stepShare refused.
	stepRequests, stepFall, stepShare = 25, 0.85, 0.1
	// futileSteps is one more than a limit can cause by falling in the middle of a step.
	futileSteps = 3
)

// Descent follows the accepted rate from cut to cut.
type Descent struct {
	From Tally
	// Accepted is the rate of the last step that fell, and Steps how many have, with no calm between them.
	Accepted float64
	Steps    int
}

// cut notes a cut, and returns the share of noise if the descent has shown one.
func (d *Descent) cut(at Tally) (noise float64) {
	s := between(d.From, at)
	if s.sent < stepRequests {
		return 0
	}
	switch {
	case s.share() < stepShare || stepFall*s.most() > d.Accepted:
		d.Steps, d.Accepted = 0, s.most()
	case s.most() < stepFall*d.Accepted:
		d.Steps, d.Accepted = d.Steps+1, s.most()
	}
	if d.From = at; d.Steps < futileSteps {
		return 0
	}
	d.Steps = 0
	return s.share()
}
