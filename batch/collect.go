package batch

import (
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/pack"
)

const (
	// The pauses before refused items go again double, between these bounds.
	firstPause, longestPause = 500 * time.Millisecond, 30 * time.Second
)

func (r *run) collect(f *flight) {
	applied := slices.ContainsFunc(f.members, func(e *entry) bool { return e.state.Outcome == journal.Done })
	notBefore, refusedGoAgain := r.nextTry(f, applied)
	r.judgeHealth(f, applied, refusedGoAgain)
	r.land(f)
	var again []*entry
	for i, e := range f.members {
		part, named := f.found.Named[i]
		returns := refusedGoAgain && (part.Again || f.found.said.MayPass) || !named && f.found.Setback != pack.NoSetback
		switch {
		case returns && (e.state.Outcome == journal.NotSent || e.plan == force):
			again = append(again, e)
		case !f.found.forbidden || !r.holdForbidden(e, f.found.left):
			r.end(e, f.sent, f.unrecorded)
		}
	}
	if applied {
		r.blameForbidden(f.members[0].Scope, f.found.left)
	}
	if len(again) > 0 {
		r.requeue(f, again, notBefore)
	}
	// net/http keeps an idle connection's last request, whose context leads here.
	f.load, f.found, f.request = nil, findings{}, nil
}

// end gives an item its result.
func (r *run) end(e *entry, sent, unrecorded bool) {
	if e.state.Outcome == journal.Rejected && sent {
		r.countRejected()
	}
	if unrecorded || r.ctx.Err() != nil && e.state.Outcome != journal.Done && e.state.Outcome != journal.Rejected {
		r.cutShort = true
	}
	r.conclude(e)
}

// nextTry says whether, and when, the members go again that were refused in a way that the client does not retry.
func (r *run) nextTry(f *flight, applied bool) (notBefore time.Time, again bool) {
	if f.family == nil && f.packed {
		f.family = &pack.Family{}
	}
	if applied && f.packed {
		f.family.Accepted, f.family.RefusedSince = true, time.Time{}
	}
	waitLimit := r.paced.(clientOptions).WaitLimit()
	if f.found.said.MayPass && f.members[0].Scope == "" {
		r.window.shrink()
		return tryAgainAt(&r.outOfQuotaSince, f.found.said.Wait, min(r.quotaPatience(), waitLimit))
	}
	for _, part := range f.found.Named {
		if again = again || part.Again; part.Limited && !applied {
			r.window.shrink()
		}
	}
	if !again {
		return time.Time{}, false
	}
	return tryAgainAt(&f.family.RefusedSince, f.found.Wait, waitLimit)
}

// tryAgainAt waits as long as was asked, and at least as long again as the refusals have lasted, while patience does.
func tryAgainAt(refusedSince *time.Time, asked, patience time.Duration) (_ time.Time, again bool) {
	now := time.Now()
	if refusedSince.IsZero() {
		*refusedSince = now
	}
	lasted := now.Sub(*refusedSince)
	return now.Add(max(asked, min(max(firstPause, lasted), longestPause))), lasted+asked < patience
}

// requeue puts the members that go again ahead of the loads that have yet to leave.
func (r *run) requeue(f *flight, members []*entry, notBefore time.Time) {
	if f.found.Setback == pack.TooLarge {
		r.packer.maxBytes = min(r.packer.maxBytes, int(f.request.ContentLength+int64(r.config.Pack.emptySize()))/2)
	}
	size := len(members)
	if f.packed {
		size = f.family.PartSize(size, f.found.Setback)
	}
	var loads []*load
	for part := range slices.Chunk(members, size) {
		loads = append(loads, &load{members: part, packed: f.packed, family: f.family, notBefore: notBefore})
	}
	r.packer.ready = slices.Insert(r.packer.ready, 0, loads...)
}
