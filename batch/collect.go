package batch

import (
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

func (r *run) collect(f *flight) {
	r.judgeHealth(f)
	r.land(f)
	var again []*entry
	for i, e := range f.members {
		if _, named := f.found.named[i]; f.found.setback != noSetback && !named && (e.state.Outcome == journal.NotSent || e.plan == force) {
			again = append(again, e)
			continue
		}
		if e.state.Outcome == journal.Rejected && f.sent {
			r.countRejected()
		}
		if f.unrecorded || r.ctx.Err() != nil && e.state.Outcome != journal.Done && e.state.Outcome != journal.Rejected {
			r.cutShort = true
		}
		r.conclude(e)
	}
	if f.family != nil && f.found.rest.kind == accepted {
		f.family.accepted = true
	}
	if len(again) > 0 {
		r.requeue(f, again)
	}
	// net/http keeps an idle connection's last request, whose context leads here.
	f.load, f.found, f.request = nil, findings{}, nil
}

// requeue puts the spared members of a pack ahead of the loads that have yet to leave.
func (r *run) requeue(f *flight, spared []*entry) {
	if f.found.setback == packTooLarge {
		r.packer.maxBytes = min(r.packer.maxBytes, int(f.request.ContentLength+int64(r.config.Pack.emptySize()))/2)
	}
	if f.family == nil {
		f.family = &family{}
	}
	r.packer.ready = slices.Insert(r.packer.ready, 0, f.family.regroup(spared, f.found.setback)...)
}
