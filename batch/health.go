package batch

import (
	"fmt"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/pack"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/verdict"
)

// failuresToStop is how many requests in a row must fail, or be doubted, for the job to stop.
const failuresToStop = 10

// vitals are what a run knows of how it is going.
type vitals struct {
	rejected, failures int
	anyDone            bool
	// outOfQuotaSince is when the answers began that may be a passing limit's, or the account's end.
	outOfQuotaSince time.Time
	forbidden       forbidden
}

// quotaPatience is how long such answers must last to stop the job. A limit by
// the minute has passed by then, and is hardly met before the first success.
func (v *vitals) quotaPatience() time.Duration {
	if v.anyDone {
		return time.Minute
	}
	return 3 * time.Second
}

// isHealthy says whether a request's end shows the server and the credentials to be in order.
func (f *flight) isHealthy() bool {
	// A redirect may be about one item, but so many in a row are about the job.
	if f.found.rest.status/100 == 3 && !verdict.IsRead(f.request.Method) {
		return false
	}
	if len(f.found.Named) == len(f.members) {
		return slices.ContainsFunc(f.members, func(e *entry) bool { return e.state.Outcome == journal.Rejected })
	}
	return f.found.rest.kind == accepted || f.found.rest.kind == turnedDown || f.found.Setback != pack.NoSetback
}

// judgeHealth widens the window after an answer, and stops a job that is going wrong.
func (r *run) judgeHealth(f *flight, applied, goesAgain bool) {
	if r.ctx.Err() != nil {
		return
	}
	if r.anyDone = r.anyDone || applied; applied && f.found.left.After(r.outOfQuotaSince) {
		r.outOfQuotaSince = time.Time{}
	}
	switch said := f.found.said; {
	case f.isHealthy():
		r.failures = 0
		// The pacer's queue may hold other callers, and ours may not have reached it yet.
		r.window.answered(min(r.paced.Queued(), int(r.waiting.Load())))
	case goesAgain:
	// Where items have scopes, the others may belong to other accounts.
	case f.inFlight && said.Kind == verdict.Hopeless && said.Account && f.members[0].Scope == "":
		r.stop(fmt.Errorf("%w, because the server takes no more from this account: %s", ErrStopped, f.failure))
	case f.members[0].plan == repeat && f.found.rest.kind == unanswered && f.found.rest.status != 0:
		// These go first in a rerun, while their keys hold, and must not block the rest for ever.
	default:
		if r.failures++; r.failures == failuresToStop {
			r.stop(fmt.Errorf("%w after %d failures in a row; the last: %w", ErrStopped, r.failures, lastFailure{f.failure, f.reopens}))
		}
	}
}

// lastFailure has a failure's masked words and, of its cause, only a call.Shut.
type lastFailure struct {
	words   string
	reopens time.Time
}

func (e lastFailure) Error() string { return e.words }

func (e lastFailure) Unwrap() error {
	if e.reopens.IsZero() {
		return nil
	}
	return call.Shut{Reopens: e.reopens}
}

func (r *run) countRejected() {
	r.rejected++
	r.checkRejected(r.rejected)
}

func (r *run) checkRejected(items int) {
	if most := r.config.MaxRejected; most > 0 && items >= most && r.ctx.Err() == nil {
		r.stop(fmt.Errorf("%w, at the limit of %d rejected", ErrStopped, most))
	}
}
