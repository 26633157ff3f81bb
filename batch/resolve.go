package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Findings are what you found out at the provider. Give Found, or else either or both of the other lists.
type Findings struct {
	// Found yields every id that the provider has, and may include other jobs'.
	// An Unknown or NotSent item in it becomes Done, and any other Unknown one NotSent.
	Found iter.Seq2[string, error]
	// An item in Applied becomes Done. One in NotApplied that was Unknown or Done becomes NotSent.
	Applied, NotApplied []string
	// Allow lists the doubts to go ahead in spite of: any of [ErrUsedList],
	// [ErrUnprovenList], [ErrReopensDone] and [ErrLapsedWorker].
	Allow []error

	_ [0]func()
}

// These are the doubts of [ResolveStore]. With each, the next run might apply an item twice.
var (
	// ErrUsedList means that the list has been used before. It says nothing of what was sent since.
	ErrUsedList = errors.New("this list has been used before")
	// ErrUnprovenList means that no item is known to be done and Found holds none,
	// so that nothing shows it to be the right list.
	ErrUnprovenList = errors.New("nothing shows that this is the right list")
	// ErrReopensDone means that NotApplied holds an item that is Done.
	ErrReopensDone = errors.New("it would be sent again")
	// ErrLapsedWorker means that an item's worker stopped with the item in flight.
	// One that is frozen and not dead may still wake and send it.
	ErrLapsedWorker = errors.New("its worker may only be frozen, and may yet send it")
)

// Resolution is a change that [ResolveStore] made.
type Resolution struct {
	// Was is the item's outcome before, and Result where it stands now, without its Body.
	Was    Outcome
	Result Result

	_ [0]func()
}

// Resolve is [ResolveStore] for the journal at path. It allows [ErrReopensDone],
// and fails if no item with one of the ids was ever sent.
func Resolve(path string, applied, notApplied []string) ([]Resolution, error) {
	return resolve(File(path), Findings{Applied: applied, NotApplied: notApplied, Allow: []error{ErrReopensDone}}, slices.Concat(applied, notApplied))
}

// ResolveStore records findings in a journal, and returns the items that changed.
// The next run sends those that became NotSent.
//
// It checks everything before it changes anything. It fails if the job is
// running, if an id is in both lists, or if one in Applied was never sent. It
// refuses a Found that lacks an item known to be done, or whose job has no ids.
func ResolveStore(store Store, findings Findings) ([]Resolution, error) {
	return resolve(store, findings, findings.Applied)
}

// evidence is findings of one kind or the other.
type evidence interface {
	// about says what was found of an item, if anything.
	about(*journal.Record) (word eventKind, listed bool, err error)
	// conclude follows the last item.
	conclude() error
	// use notes the findings in a stamp, and says whether it had them already.
	use(*identity.Stamp) bool
}

func resolve(store Store, findings Findings, mustExist []string) (_ []Resolution, err error) {
	if findings.Found != nil && len(findings.Applied)+len(findings.NotApplied) > 0 {
		return nil, errors.New("batch: Findings.Found cannot go with Applied or NotApplied")
	}
	w, err := store.Open(journal.Options{Existing: true, Alone: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()

	r := &resolving{Findings: findings, journal: w, words: map[int64]eventKind{}}
	if findings.Found == nil {
		r.found, err = readLists(findings, mustExist)
	} else {
		export := &export{allow: findings.Allow}
		defer export.close()
		r.found, err = export, export.read(w, findings.Found)
	}
	if err == nil {
		err = r.weigh()
	}
	if err != nil {
		return nil, err
	}
	return r.record()
}

type resolving struct {
	Findings
	journal journal.Writer
	found   evidence
	// places lists the records that change, and words says how.
	places  []int64
	words   map[int64]eventKind
	reopens bool
}

func resolved(record *journal.Record, word eventKind) journal.Record {
	after := next(state{Record: *record}, event{kind: word}).Record
	after.Held = false
	return after
}

func (r *resolving) weigh() error {
	var doubt error
	for record, err := range r.journal.Records() {
		if err != nil {
			return err
		}
		word, listed, err := r.found.about(&record)
		if err != nil {
			return err
		} else if !listed {
			continue
		}
		after := resolved(&record, word)
		if after.Outcome == record.Outcome && after.Resolved == record.Resolved && after.Doubted.Equal(record.Doubted) {
			continue
		}
		r.places, r.words[record.At] = append(r.places, record.At), word
		if after.Outcome == journal.NotSent && doubt == nil {
			r.reopens, doubt = true, r.doubtInReopening(&record)
		}
	}
	// A list that is plainly wrong is the better thing to be told.
	if err := r.found.conclude(); err != nil {
		return err
	}
	job, _ := r.journal.Head()
	stamp, err := identity.Decode(job.Identity)
	if err == nil && r.found.use(&stamp) && (r.reopens || r.Found != nil) {
		err = unlessListed(ErrUsedList, r.Allow)
	}
	if err != nil {
		return err
	}
	return doubt
}

func (r *resolving) doubtInReopening(record *journal.Record) error {
	switch {
	case record.Outcome == journal.Done:
		return unlessListed(fmt.Errorf("the id %q is done, and %w", record.ID, ErrReopensDone), r.Allow)
	case record.Held && r.journal.Crew().Shared:
		return unlessListed(fmt.Errorf("the id %q was in flight when a lease lapsed: %w", record.ID, ErrLapsedWorker), r.Allow)
	}
	return nil
}

// record notes the list before it changes any item, so that a crash in between leaves it used.
func (r *resolving) record() (resolutions []Resolution, _ error) {
	_, last := r.journal.Head()
	err := r.journal.Start(context.Background(), func(job journal.Job) (journal.Job, error) {
		stamp, err := identity.Decode(job.Identity)
		r.found.use(&stamp)
		job.Identity = stamp.Encode()
		return job, err
	}, journal.Note{Items: last.Items, Budgets: last.Budgets})
	if err != nil {
		return nil, err
	}
	recorded := 0
	err = rewrite(r.journal, r.places, func(record *journal.Record) {
		was := outcomes[record.Outcome]
		*record = resolved(record, r.words[record.At])
		result := resultOf(record)
		result.Body = nil
		resolutions = append(resolutions, Resolution{Was: was, Result: result})
	}, func(*filing, *journal.Record) error {
		recorded++
		return nil
	})
	return resolutions[:recorded], err
}
