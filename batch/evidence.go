package batch

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// lists is the user's word on each of some ids.
type lists struct {
	// unmet holds the ids that no record has had yet.
	unmet     map[string]eventKind
	mustExist []string
	// A list of items not applied may recur by chance. With a new list of applied ones, it is news.
	both, notApplied identity.Set
}

func readLists(findings Findings, mustExist []string) (*lists, error) {
	l := &lists{unmet: map[string]eventKind{}, mustExist: mustExist}
	for _, id := range findings.Applied {
		l.unmet[id] = foundApplied
		l.both.AddID("applied " + id)
	}
	for _, id := range findings.NotApplied {
		if word, listed := l.unmet[id]; !listed {
			l.unmet[id] = foundNotApplied
			l.notApplied.AddID(id)
			l.both.AddID(id)
		} else if word == foundApplied {
			return nil, fmt.Errorf("the id %q is listed both as applied and as not applied", id)
		}
	}
	return l, nil
}

func (l *lists) about(record *journal.Record) (eventKind, bool, error) {
	word, listed := l.unmet[record.ID]
	delete(l.unmet, record.ID)
	return word, listed, nil
}

func (l *lists) use(stamp *identity.Stamp) bool {
	used := stamp.UseList(l.both)
	stamp.UseList(l.notApplied)
	return used
}

func (l *lists) conclude() error {
	strangers := slices.DeleteFunc(slices.Clone(l.mustExist), func(id string) bool {
		_, unmet := l.unmet[id]
		return !unmet
	})
	switch len(strangers) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("nothing with the id %q was ever sent", strangers[0])
	}
	return fmt.Errorf("nothing with the id %q was ever sent, nor with %d more of the ids", strangers[0], len(strangers)-1)
}

// export is the provider's whole list of ids, which may be far longer than the job.
type export struct {
	allow []error
	// sought has the job's ids, and the respellings of its unknown ones. Copies counts each in the list.
	sought *index.Index
	// whole is all of the list, and headless lacks its first line if that may be a heading.
	whole, headless identity.Set

	matched, unknown, lacking int
	firstLacking              string
}

func spellingName(spelling string) string { return "spelling " + spelling }

func (x *export) close() {
	if x.sought != nil {
		_ = x.sought.Close()
	}
}

func (x *export) read(contents journal.Reader, found iter.Seq2[string, error]) error {
	sought, err := index.New("")
	if err != nil {
		return err
	}
	x.sought = sought
	for record, err := range contents.Records() {
		if err == nil {
			err = x.seek(&record)
		}
		if err != nil {
			return err
		}
	}
	for id, err := range found {
		ours, first := false, x.whole == identity.Set{}
		if x.whole.AddID(id); err == nil {
			ours, err = x.count(itemName(id))
		}
		if ours || !first {
			x.headless.AddID(id)
		}
		if err == nil && !ours {
			_, err = x.count(spellingName(identity.Spelling(id)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *export) seek(record *journal.Record) error {
	if record.Derived && mayBeApplied(record) {
		return errors.New("the job's items have no ids, so that no list of the provider's can name them")
	}
	names := []string{itemName(record.ID)}
	if record.Outcome == journal.Unknown {
		for _, spelling := range identity.Respellings(record.ID) {
			names = append(names, spellingName(spelling))
		}
	}
	for _, name := range names {
		if err := x.sought.Update(name, func(index.Entry) index.Entry { return index.Entry{At: record.At} }); err != nil {
			return err
		}
	}
	return nil
}

func (x *export) count(name string) (sought bool, err error) {
	entry, err := x.sought.Get(name)
	if entry.At == 0 {
		return false, err
	}
	entry.Copies++
	return true, x.sought.Update(name, func(index.Entry) index.Entry { return entry })
}

func (x *export) about(record *journal.Record) (eventKind, bool, error) {
	entry, err := x.sought.Get(itemName(record.ID))
	switch {
	case err != nil:
		return 0, false, err
	case entry.Copies > 0:
		x.matched++
		// A provider may also list what it turned down, and cannot say which parts of an item failed.
		return foundApplied, record.Outcome == journal.Unknown || record.Outcome == journal.NotSent, nil
	case record.Outcome == journal.Done:
		x.lacking, x.firstLacking = x.lacking+1, cmp.Or(x.firstLacking, record.ID)
	case record.Outcome == journal.Unknown:
		x.unknown++
		return foundNotApplied, true, x.checkSpelling(record.ID)
	}
	return 0, false, nil
}

func (x *export) checkSpelling(id string) error {
	for _, spelling := range identity.Respellings(id) {
		if entry, err := x.sought.Get(spellingName(spelling)); err != nil {
			return err
		} else if entry.Copies > 0 {
			return fmt.Errorf("the list lacks the id %q, but has one like it: rounded, or with other zeros, capitals, quotes or invisible characters", id)
		}
	}
	return nil
}

func (x *export) use(stamp *identity.Stamp) bool {
	used := stamp.UseList(x.whole)
	return x.headless != x.whole && stamp.UseList(x.headless) || used
}

func (x *export) conclude() error {
	switch {
	case x.lacking > 0:
		return fmt.Errorf("the list lacks %d of the ids known to be done, such as %q, so it is stale, partial or the wrong one", x.lacking, x.firstLacking)
	case x.matched == 0 && x.unknown > 0:
		return unlessListed(fmt.Errorf("%w: it holds none of the job's ids, and none is known to be done", ErrUnprovenList), x.allow)
	}
	return nil
}
