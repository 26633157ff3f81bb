package batch

import (
	"cmp"
	"net/http"
)

// sharedBody is the longest answer to a pack that each member keeps. A longer
// one stays with the first member only, or results would grow as the square of the pack.
const sharedBody = 1 << 10

// share returns each member's part of an answer. rest is the event for those that it does not name.
func (f *flight) share(h *hearing, rest event, m masker) func(index int) event {
	holder := 0
	for _, named := h.Named[holder]; named; _, named = h.Named[holder] {
		holder++
	}
	rules := grounds{Rules: f.run.rulesDigest()}
	// Evidence also tells a 207 that is wholly done from one of an earlier format.
	keep := func(g grounds) []byte {
		if g.Rules == 0 && g.Holder == "" && !rest.doubtful && (f.packed || rest.status != http.StatusMultiStatus) {
			return nil
		}
		return g.encode()
	}
	common, others := rules, rest
	if long := len(rest.body) > sharedBody; f.packed && holder < len(f.members) && rest.kind != spared && (long || len(h.Named) > 0 || rest.doubtful) {
		common.Holder = f.members[holder].ID
		if rest.kind == accepted {
			others.body, others.truncated = nil, false
		} else if long {
			// The start of an error still says what it was.
			others.body, others.truncated = rest.body[:sharedBody], true
		}
	}
	others.evidence = keep(common)
	return func(index int) event {
		e, own := others, common
		switch part, named := h.Named[index]; {
		case named:
			e = h.named(part, m)
			e.replayed, e.evidence = rest.replayed, keep(rules)
		case index == holder && (common.Holder != "" || rest.doubtful):
			if rest.kind != accepted || len(h.Named) == 0 {
				e = rest
			}
			f.keepAnswer(h, rest, &own, m)
			fallthrough
		case rest.doubtful:
			own.Earlier = f.members[index].state.earlier
			e.evidence = keep(own)
		}
		var tooLong string
		if e.picks, tooLong = h.picksFor(index, len(f.members), nil, m); tooLong != "" {
			e.reason = cmp.Or(e.reason, "the pick "+tooLong+" is too long to keep")
		}
		return e
	}
}

// keepAnswer fills in what later rules need of the whole answer.
func (f *flight) keepAnswer(h *hearing, rest event, kept *grounds, m masker) {
	if f.packed && !rest.truncated && (len(h.Named) > 0 || rest.doubtful) {
		kept.Body = rest.body
	}
	if rest.doubtful {
		if kept.Header = m.header(h.Header); f.packed {
			kept.IDs = f.ids()
		}
	}
}
