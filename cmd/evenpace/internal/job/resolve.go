package job

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/idlist"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// Findings name the files of ids that "evenpace resolve" takes. Either may be
// empty, and - is Stdin.
type Findings struct {
	Applied, NotApplied string
	Stdin               io.Reader
}

// Resolved is what Resolve did.
type Resolved struct {
	// Applied and NotApplied count the rows that changed, by the outcome that they had.
	Applied, NotApplied map[batch.Outcome]int
	// Unchanged counts the listed rows that already stood so.
	Unchanged int
	// Unsaved is why the results are not up to date, though the journal is.
	Unsaved error
	Status  batch.Status
}

// idFile is a list of ids and its name.
type idFile struct {
	name    string
	entries []idlist.Entry
}

func (f Findings) read(name string) (list idFile, err error) {
	list.name = name
	source := f.Stdin
	switch name {
	case "":
		return list, nil
	case "-":
	default:
		file, err := os.Open(name)
		if err != nil {
			return list, err
		}
		defer file.Close()
		source = file
	}
	if list.entries, err = idlist.Read(source); err != nil {
		return list, fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}

// acquaintance is how well a job knows an id.
type acquaintance int

const (
	stranger acquaintance = iota
	untried
	tried
)

// Resolve records the findings in the journal, all or none, and then in the results.
func Resolve(f Files, findings Findings) (*Resolved, error) {
	applied, err := findings.read(findings.Applied)
	if err != nil {
		return nil, err
	}
	notApplied, err := findings.read(findings.NotApplied)
	if err != nil {
		return nil, err
	}
	known, err := f.lookUp(applied, notApplied)
	if err != nil {
		return nil, err
	}
	appliedIDs, appliedErr := applied.ids(known, true)
	notAppliedIDs, notAppliedErr := notApplied.ids(known, false)
	if err := errors.Join(appliedErr, notAppliedErr); err != nil {
		return nil, err
	}
	changes, err := batch.Resolve(f.journal(), appliedIDs, notAppliedIDs)
	if err != nil {
		return nil, err
	}

	r := &Resolved{Applied: map[batch.Outcome]int{}, NotApplied: map[batch.Outcome]int{}, Unchanged: len(known) - len(changes)}
	for _, change := range changes {
		if change.Result.Outcome == batch.Done {
			r.Applied[change.Was]++
		} else {
			r.NotApplied[change.Was]++
		}
	}
	if _, err := os.Stat(f.Out); err == nil && len(changes) > 0 {
		r.Unsaved = results.Amend(f.Out, changes)
	}
	r.Status, err = Status(f)
	return r, err
}

func (f Files) lookUp(lists ...idFile) (map[string]acquaintance, error) {
	known := map[string]acquaintance{}
	for _, list := range lists {
		for _, entry := range list.entries {
			known[entry.ID] = stranger
		}
	}
	strangers := len(known)
	meet := func(id string, as acquaintance) {
		if was, listed := known[id]; listed && was == stranger {
			known[id] = as
			strangers--
		}
	}
	status, err := f.inspect(func(result batch.Result) { meet(result.ID, tried) })
	if err != nil {
		return nil, err
	} else if status.Running {
		return nil, fmt.Errorf("%w %s", batch.ErrLocked, f.journal())
	}
	for line, err := range results.Read(f.Out) {
		if strangers == 0 || err != nil {
			break
		} else if line.Untried() {
			meet(line.ID, untried)
		}
	}
	return known, nil
}

// ids returns the ids that the journal knows, and an error for the first that cannot be right.
func (list idFile) ids(known map[string]acquaintance, applied bool) (ids []string, _ error) {
	for i, entry := range list.entries {
		switch known[entry.ID] {
		case tried:
			ids = append(ids, entry.ID)
		case stranger:
			return nil, fmt.Errorf("%s: line %d: the job has sent no row with the id %.80q; %s", list.name, entry.Line, entry.ID, idlist.Hint(entry, i == 0))
		case untried:
			if applied {
				return nil, fmt.Errorf("%s: line %d: the row %q was never sent by this job; if it was applied some other way, take it out of the input",
					list.name, entry.Line, entry.ID)
			}
		}
	}
	return ids, nil
}
