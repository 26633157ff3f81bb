package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

func atMostBans(bans int) func(Result) error {
	return func(r Result) error {
		if r.Bans > bans {
			return fmt.Errorf("%d bans, over %d", r.Bans, bans)
		}
		return nil
	}
}

// reaches wants a mean rate over a period.
func reaches(perSecond float64, period testserver.Period) func(Result) error {
	return func(r Result) error {
		if got := r.AcceptedRate(period); got < perSecond {
			return fmt.Errorf("%.1f a second went through from %v to %v, under %.1f", got, period.From, period.Until, perSecond)
		}
		return nil
	}
}

// besideWaits wants a share of the calls beside the job to leave within a time.
func besideWaits(share float64, within time.Duration) func(Result) error {
	return func(r Result) error {
		waits := slices.Sorted(slices.Values(r.Beside.Waits))
		if prompt, _ := slices.BinarySearch(waits, within); float64(prompt) < share*float64(len(waits)) {
			return fmt.Errorf("%d of the %d calls beside the job waited under %v: not %.0f%%", prompt, len(waits), within, 100*share)
		}
		return nil
	}
}

// neverIdle wants no silence of that length in the second half of the run, when the limit has been learned.
func neverIdle(length time.Duration) func(Result) error {
	return func(r Result) error {
		var idle time.Duration
		for at := len(r.History) / 2; at < len(r.History); at++ {
			if idle += time.Second; r.History[at].Requests > 0 {
				idle = 0
			}
			// The last calls may be waiting out their own Retry-After.
			if idle >= length && time.Duration(len(r.History)-at)*time.Second > 2*length {
				return fmt.Errorf("nothing was sent for %v, up to second %d", idle, at)
			}
		}
		return nil
	}
}

// failsAtOnce wants every call that is past a spent quota, and was not itself
// refused, to fail unsent with an error that says when the quota reopens.
func failsAtOnce(quota testserver.Window) func(Result) error {
	return func(r Result) error {
		// Time enough to spend the quota at a modest pace.
		if patience := 10*time.Second + time.Duration(quota.Limit)*time.Second/20; r.Elapsed > patience {
			return fmt.Errorf("the calls took %v to fail, over %v", r.Elapsed, patience)
		}
		if r.Applied != quota.Limit || r.Job.Unsent < r.Job.Failed-r.Refused {
			return fmt.Errorf("%d applied of a quota of %d, and only %d of %d failures were unsent", r.Applied, quota.Limit, r.Job.Unsent, r.Job.Failed)
		}
		reopens := r.Started.Add(quota.Length)
		for _, moment := range []time.Time{reopens.UTC(), reopens.Local()} {
			if strings.Contains(r.Job.UnsentError, moment.Format("15:04")) {
				return nil
			}
		}
		return fmt.Errorf("the error does not say that the quota reopens at %s: %q", reopens.UTC().Format(time.TimeOnly), r.Job.UnsentError)
	}
}

// refusedAtLeast shows that requests which can never fit were sent, and not held back for ever.
func refusedAtLeast(refusals int) func(Result) error {
	return func(r Result) error {
		if r.Refused < refusals {
			return fmt.Errorf("%d refused, so some of the %d that cannot fit were never sent", r.Refused, refusals)
		}
		return nil
	}
}
