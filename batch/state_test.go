package batch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

func TestNextState(t *testing.T) {
	first, later := time.Unix(100, 0), time.Unix(200, 0)
	alone := event{kind: leaving, at: first, key: "k"}
	packed := event{kind: leaving, at: first, key: "k", seat: journal.Seat{Size: 2}}
	again := func(e event, change func(*event)) event {
		if e.at = later; change != nil {
			change(&e)
		}
		return e
	}
	lost, refused, ok := event{kind: unanswered}, event{kind: unprocessed, status: 429}, event{kind: accepted, status: 200}
	bad, badWithKey := event{kind: turnedDown, status: 400}, event{kind: turnedDown, status: 400, keyHolds: true}
	deniedWithKey := event{kind: turnedDown, status: 200, keyHolds: true}
	never := time.Time{}

	for name, c := range map[string]struct {
		events  []event
		outcome journal.Outcome
		doubted time.Time
	}{
		"in flight": {[]event{alone}, journal.Unknown, first},
		"accepted":  {[]event{alone, ok}, journal.Done, never},
		"rejected":  {[]event{alone, bad}, journal.Rejected, never},
		"refused":   {[]event{alone, refused}, journal.NotSent, never},
		"spared":    {[]event{packed, {kind: spared, status: 400}}, journal.NotSent, never},
		"lost":      {[]event{alone, lost}, journal.Unknown, first},

		"lost, and the call ends unsent": {[]event{alone, lost, refused}, journal.Unknown, first},
		"refused, then lost":             {[]event{alone, refused, again(alone, nil), lost}, journal.Unknown, later},
		"lost twice":                     {[]event{alone, lost, again(alone, nil), lost}, journal.Unknown, first},
		"lost, then accepted":            {[]event{alone, lost, again(alone, nil), ok}, journal.Done, never},
		"lost, then refused":             {[]event{alone, lost, again(alone, nil), refused}, journal.Unknown, first},
		"killed, then refused":           {[]event{alone, again(alone, nil), refused}, journal.Unknown, first},
		"lost, then rejected":            {[]event{alone, lost, again(alone, nil), bad}, journal.Unknown, first},
		"lost, then spared":              {[]event{packed, lost, again(packed, nil), {kind: spared, status: 400}}, journal.Unknown, first},
		"harmless: lost, then rejected":  {[]event{alone, lost, again(alone, nil), {kind: turnedDown, status: 404, harmless: true}}, journal.Rejected, never},

		"key: lost, then 400":                {[]event{alone, lost, again(alone, nil), badWithKey}, journal.Unknown, first},
		"key: lost, then a 200 that rejects": {[]event{alone, lost, again(alone, nil), deniedWithKey}, journal.Rejected, first},
		"key: lost, then 404":                {[]event{alone, lost, again(alone, nil), {kind: turnedDown, status: 404, keyHolds: true}}, journal.Unknown, first},
		"key: lost, then replayed":           {[]event{alone, lost, again(alone, nil), {kind: turnedDown, status: 402, keyHolds: true, replayed: true}}, journal.Rejected, never},
		"key: lost, edited, 200":             {[]event{alone, lost, again(alone, func(e *event) { e.content[0]++ }), deniedWithKey}, journal.Unknown, first},
		"key: lost, repacked, 200":           {[]event{packed, lost, again(packed, func(e *event) { e.key = "other" }), deniedWithKey}, journal.Unknown, first},
		"key: lost pack, then named":         {[]event{packed, lost, again(packed, nil), {kind: turnedDown, status: 207, keyHolds: true}}, journal.Rejected, never},
		"key: lost pack, spared":             {[]event{packed, lost, again(packed, nil), {kind: spared, status: 400, keyHolds: true}}, journal.Unknown, first},
		"key: lost pack, spared again":       {[]event{packed, lost, again(packed, nil), {kind: spared, status: 400, keyHolds: true, replayed: true}}, journal.NotSent, never},

		"unknown, found applied":      {[]event{alone, lost, {kind: foundApplied}}, journal.Done, never},
		"unknown, found not applied":  {[]event{alone, lost, {kind: foundNotApplied}}, journal.NotSent, never},
		"done, found not applied":     {[]event{alone, ok, {kind: foundNotApplied}}, journal.NotSent, never},
		"rejected, found not applied": {[]event{alone, lost, again(alone, nil), deniedWithKey, {kind: foundNotApplied}}, journal.Rejected, never},
		"found not applied, rejected": {[]event{alone, lost, {kind: foundNotApplied}, again(alone, nil), bad}, journal.Rejected, never},
	} {
		var s state
		attempts := 0
		for _, e := range c.events {
			if s = next(s, e); e.kind == leaving {
				attempts++
			}
		}
		assert.Equal(t, []any{c.outcome, c.doubted, attempts}, []any{s.Outcome, s.Doubted, s.Attempts}, name)
	}
}
