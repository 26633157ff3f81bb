package batch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/pack"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/retry"
)

// findings are what the run needs to know of how a request ended.
type findings struct {
	// rest holds for every member that the answer does not name.
	rest event
	pack.Rulings
	// said is the client's verdict, if an attempt was answered.
	said verdict.Verdict
	// forbidden says that a 403 is not yet known to be about the items alone.
	forbidden bool
	// left is no later than when the last attempt left.
	left time.Time
}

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
		f.settle(func(int) event { return f.found.rest }, true)
		return
	}
	for _, e := range f.members {
		e.state.Reason = f.failure // the journal's record still holds
	}
}

// putOff records that the attempt had no effect, and that another will follow.
func (f *flight) putOff() {
	f.settle(func(int) event { return event{kind: unprocessed, reason: "it was waiting for another attempt"} }, false)
}

func (f *flight) answered(a *verdict.Answer, sent *http.Request) {
	h, m := f.hear(a), f.masker(sent)
	rest := h.rest(m)
	rest.replayed = provider.IsReplay(a.Header)
	f.found = findings{Rulings: h.Rulings, said: a.Verdict, left: f.members[0].state.Doubted}
	if rest.kind == turnedDown && a.MayBeAccounts() {
		rest.kind, f.found.forbidden = unprocessed, true
	}
	if f.found.rest = rest; a.Verdict.Kind == verdict.Refused && a.Verdict.Wait > 0 {
		f.reopens = time.Now().Add(a.Verdict.Wait)
	}
	f.settle(f.share(&h, rest, m), true)
	for _, e := range f.members {
		if e.state.Outcome != journal.Done && (e.state.Outcome != journal.Rejected || len(h.Named) == 0) {
			f.failure = describe(&e.state.Record)
			break
		}
	}
}

// hear adds to the job's ruling what only the flight knows.
func (f *flight) hear(a *verdict.Answer) hearing {
	h := f.run.hear(a, f.elements(), f.ids)
	switch {
	case !f.inFlight:
		// This is an earlier response that the client kept.
		h.Rulings = pack.Rulings{Rest: verdict.Ruling{Fate: verdict.Unprocessed}}
	case a.Status/100 == 3 && a.Header.Get("Location") != "":
		if target, err := f.request.URL.Parse(a.Header.Get("Location")); err == nil {
			h.Rest.Reason = "redirected to " + origin(target) + target.EscapedPath() + ", which was not followed"
		}
	case h.Rest.Fate == verdict.Done && len(a.Body) > maxResponse && !f.packed && h.said.Kind != verdict.Answered:
		// A write is done whatever is kept, but the answer is what a read is for.
		if h.Rest.Reason = "only the first 1 MiB of the answer is kept"; f.run.harmless(f.request.Method) {
			h.Rest.Fate = verdict.Incomplete
		}
	case a.Flaw == verdict.CutShort && f.run.paced.KeysHonored():
		// A pack that stays whole can be sent again under its key, to hear the whole answer.
		h.Named = nil
	}
	return h
}

func (f *flight) elements() int {
	if f.packed {
		return len(f.members)
	}
	return 0
}

func (f *flight) ids() []string {
	if f.packed {
		return f.run.config.Pack.ids(f.members)
	}
	return pack.IDsIn(f.members[0].Body, f.members[0].ID)
}

// describe says in words how an item's last attempt ended.
func describe(record *journal.Record) string {
	words := cmp.Or(record.Reason, statusLine(record.Status))
	if message := provider.MessageIn(record.Body); !record.Doubtful && message != "" {
		words += ": " + message
	}
	return words
}

// settle moves every member on, and stores them in one write. final says that no other attempt will follow.
func (f *flight) settle(eventFor func(index int) event, final bool) {
	records := make([]*journal.Record, len(f.members))
	for i, e := range f.members {
		e.state = next(e.state, f.run.withProofs(eventFor(i), e))
		records[i] = &e.state.Record
	}
	f.store(records, final)
}

// withProofs adds the facts that decide what an event proves of earlier attempts.
func (j *Job) withProofs(happened event, e *entry) event {
	happened.harmless = j.harmless(e.Method)
	happened.keyHolds = !e.state.earlier.IsZero() && j.keyHolds(e.state.Key, e.state.earlier)
	return happened
}
