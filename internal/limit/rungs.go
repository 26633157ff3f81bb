package limit

// Rungs are the ages of a closure at which a probe is sent. Each is about half
// as much again as the last, and falls just after a time that people configure.
var Rungs = []Seconds{0.1, 0.25, 0.55, 1.05, 2.1, 3.3, 5.2, 10.2, 15.2, 20.3, 30.3, 45.3, 60.3, 90, 120.5, 185, 305}

// lateGrowth spaces the probes past the last rung, so that any ban is outlasted in the end.
const lateGrowth = 1.33

// NextRung is the first rung past an age.
func NextRung(ladder []Seconds, age Seconds) Seconds {
	for _, rung := range ladder {
		if rung > age+Epsilon {
			return rung
		}
	}
	return age * lateGrowth
}
