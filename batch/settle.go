package batch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/retry"
)

func (f *flight) masker(sent *http.Request) masker {
	return masker{request: sent, secrets: f.run.config.Secrets, target: f.run.target}
}

func (f *flight) failed(err error) {
	f.failure = err.Error()
	if failure, ok := errors.AsType[*retry.Error](err); ok {
		f.failure = failure.Err.Error() // the outcome says the rest
	}
	if f.run.ctx.Err() != nil && errors.Is(err, context.Canceled) {
		f.failure = "the run stopped before the next attempt"
	}
	if shut, ok := errors.AsType[call.Shut](err); ok {
		f.reopens = shut.Reopens
	}
	f.failure = f.masker(f.request).reason(f.failure)
	f.found.rest = event{kind: unprocessed, reason: f.failure}
	if f.inFlight && !errors.Is(err, retry.ErrNotSent) {
		f.found.rest = event{kind: unanswered, reason: "no answer came: " + f.failure}
	}
	if f.sent {
		f.settle(f.found, f.request, true)
		return
	}
	for _, e := range f.members {
		e.state.Reason = f.failure // the journal's record still holds
	}
}

func (f *flight) answered(a answer, sent *http.Request) {
	f.found = f.examine(a).masked(f.masker(sent))
	f.barred = f.inFlight && a.verdict.Kind == verdict.Hopeless && a.verdict.Account
	if a.verdict.Kind == verdict.Refused && a.verdict.Wait > 0 {
		f.reopens = time.Now().Add(a.verdict.Wait)
	}
	if rest := f.found.rest; rest.kind != accepted {
		f.failure = cmp.Or(rest.reason, statusLine(rest.status))
		if message := messageIn(rest.body); message != "" {
			f.failure += ": " + message
		}
	}
	f.settle(f.found, sent, true)
}

// settle moves every member on, and stores them in one write.
func (f *flight) settle(found findings, sent *http.Request, final bool) {
	records, first := make([]*journal.Record, len(f.members)), true
	for i, e := range f.members {
		happened := found.about(i, first, f.masker(sent))
		if _, named := found.named[i]; !named {
			first = false
		}
		happened.harmless = f.run.harmless(e.Method)
		happened.keyHolds = !e.state.earlier.IsZero() && f.run.keyHolds(f.key, e.state.earlier)
		e.state = next(e.state, happened)
		records[i] = &e.state.Record
	}
	f.store(records, final)
}

// putOff records that the attempt had no effect, and that another will follow.
func (f *flight) putOff() {
	f.settle(findings{rest: event{kind: unprocessed, reason: "it was waiting for another attempt"}}, f.request, false)
}
