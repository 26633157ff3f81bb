package batch

import (
	"fmt"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
)

// failuresToStop is how many requests in a row must fail for the job to stop.
const failuresToStop = 10

// health is what a request's end says about the server and the credentials.
type health int

const (
	silent health = iota
	healthy
	failing
)

func (f *flight) health(anyDone bool) health {
	switch end := f.found.rest; {
	// Each may be about one item, but so early or so often it is about the job.
	case end.status == http.StatusForbidden && !anyDone, end.status/100 == 3 && !call.IsRead(f.request.Method):
		return failing
	case end.kind == accepted, end.kind == turnedDown, end.kind == spared:
		return healthy
	case f.rerun && end.kind == unanswered && end.status != 0:
		// Items that always fail come first in a rerun, and must not block the rest for ever.
		return silent
	}
	return failing
}

// judgeHealth widens the window after an answer, and stops a job that is going wrong.
func (r *run) judgeHealth(f *flight) {
	if r.ctx.Err() != nil {
		return
	}
	r.anyDone = r.anyDone || f.found.rest.kind == accepted
	switch f.health(r.anyDone) {
	case healthy:
		r.failures = 0
		// The pacer's queue may hold other callers, and ours may not have reached it yet.
		_, queued := r.paced.Pace()
		r.window.answered(min(queued, int(r.waiting.Load())))
	case failing:
		r.failures++
	}
	switch {
	// Where items have scopes, the others may belong to other accounts.
	case f.barred && f.members[0].Scope == "":
		r.stop(fmt.Errorf("%w, because the server takes no more from this account: %s", ErrStopped, f.failure))
	case r.failures == failuresToStop:
		r.stop(fmt.Errorf("%w after %d failures in a row; the last: %w", ErrStopped, r.failures, lastFailure{f.failure, f.reopens}))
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
	if r.rejected++; r.rejected == r.config.MaxRejected {
		r.stop(fmt.Errorf("%w, at the limit of %d rejected", ErrStopped, r.rejected))
	}
}

// vitals are what a run knows of how it is going.
type vitals struct{}

// releaseForbidden concludes the items whose 403 nothing has explained.
func (r *run) releaseForbidden() {}
