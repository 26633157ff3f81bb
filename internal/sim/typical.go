package sim

import "errors"

// mostMisses keeps a job that misses in one run of six from failing more than one test in a hundred.
const mostMisses = 4

// Typical judges a job whose figures vary from run to run, since no seed fixes
// its jitter. It runs the job until most runs have met the figures, or until
// mostMisses have not, and then returns those misses.
func Typical(run func() (miss error)) error {
	var misses []error
	for met := 0; met <= len(misses); {
		if miss := run(); miss == nil {
			met++
		} else if misses = append(misses, miss); len(misses) == mostMisses {
			return errors.Join(misses...)
		}
	}
	return nil
}
