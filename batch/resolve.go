package batch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Resolution is a change that [Resolve] made.
type Resolution struct {
	// Was is the item's outcome before, and Result where it stands now.
	Was    Outcome
	Result Result

	_ [0]func()
}

// Resolve records, in the journal at path, what you found out at the provider.
// An item in applied becomes Done. One in notApplied that was Unknown or Done
// becomes NotSent, so that the next run sends it. It returns the items that changed.
//
// It changes all of them or none. It fails if the job is open, if an id is in
// both lists, or if no item with that id was ever sent.
func Resolve(path string, applied, notApplied []string) (_ []Resolution, err error) {
	words := make(map[string]eventKind, len(applied)+len(notApplied))
	for _, id := range applied {
		words[id] = foundApplied
	}
	for _, id := range notApplied {
		if words[id] == foundApplied {
			return nil, fmt.Errorf("the id %q is listed both as applied and as not applied", id)
		}
		words[id] = foundNotApplied
	}
	j, err := journal.Open(path, journal.Options{Existing: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()

	var changed []*journal.Record
	var resolutions []Resolution
	for record, err := range j.Records() {
		if err != nil {
			return nil, err
		}
		word, listed := words[record.ID]
		if !listed {
			continue
		}
		delete(words, record.ID)
		after := next(state{Record: record}, event{kind: word}).Record
		if after.Outcome != record.Outcome || after.Resolved != record.Resolved || !after.Doubted.Equal(record.Doubted) {
			after.Body = bytes.Clone(after.Body)
			changed = append(changed, &after)
			resolutions = append(resolutions, Resolution{Was: outcomes[record.Outcome], Result: resultOf(&after)})
		}
	}
	if len(words) > 0 {
		listed := slices.Concat(applied, notApplied)
		first := listed[slices.IndexFunc(listed, func(id string) bool { return words[id] != 0 })]
		return nil, fmt.Errorf("nothing with the id %q was ever sent%s", first, andOthers(len(words)-1))
	}
	if len(changed) == 0 {
		return nil, nil
	}
	if err := j.Begin(j.Job, journal.Note{Items: j.Note.Items}); err != nil {
		return nil, err
	}
	if err := j.Settle(changed...); err != nil {
		return nil, err
	}
	return resolutions, nil
}

func andOthers(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(", nor with %d more of the ids", count)
}
