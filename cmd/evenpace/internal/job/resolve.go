package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/idlist"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// Findings name the files that "evenpace resolve" takes: Found, or either or
// both of the others. The name - is Stdin.
type Findings struct {
	Found, Applied, NotApplied string
	Allow                      []error
	Stdin                      io.Reader
}

// Resolved is what Resolve did.
type Resolved struct {
	// Applied and NotApplied count the rows that changed, by the outcome that they had.
	Applied, NotApplied map[batch.Outcome]int
	// Unchanged counts the rows in Applied and NotApplied that already stood so.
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
	if list.name = name; name == "" {
		return list, nil
	}
	source, err := open(name, f.Stdin)
	if err != nil {
		return list, err
	}
	defer source.Close()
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

// Resolve records the findings in the journal, and then in the results. It
// returns a nil Resolved if it has changed nothing.
func (h *Home) Resolve(findings Findings) (_ *Resolved, err error) {
	found, listed := batch.Findings{Allow: findings.Allow}, 0
	if findings.Found == "" {
		listed, err = h.readLists(findings, &found)
	} else if same(findings.Found, h.Out) {
		return nil, errors.New("--found names the job's own results, which list every row; it takes the provider's list")
	} else {
		var export *export
		if export, err = findings.openExport(); err != nil {
			return nil, err
		}
		defer export.copy.Close()
		var column string
		column, err = export.column(h)
		found.Found = export.ids(column)
	}
	if err != nil {
		return nil, err
	}
	changes, failure := batch.ResolveStore(h.store, found)
	if failure != nil && len(changes) == 0 {
		return nil, failure
	}

	r := &Resolved{Applied: map[batch.Outcome]int{}, NotApplied: map[batch.Outcome]int{}, Unchanged: max(0, listed-len(changes))}
	for _, change := range changes {
		if change.Result.Outcome == batch.Done {
			r.Applied[change.Was]++
		} else {
			r.NotApplied[change.Was]++
		}
	}
	if exists(h.Out) && len(changes) > 0 {
		r.Unsaved = results.Amend(h.Out, changes)
	}
	r.Status, err = h.Status()
	return r, cmp.Or(failure, err)
}

// readLists fills in Applied and NotApplied, and returns how many rows they name.
func (h *Home) readLists(findings Findings, found *batch.Findings) (listed int, _ error) {
	applied, err := findings.read(findings.Applied)
	if err != nil {
		return 0, err
	}
	notApplied, err := findings.read(findings.NotApplied)
	if err != nil {
		return 0, err
	}
	known, err := h.lookUp(applied, notApplied)
	if err != nil {
		return 0, err
	}
	var appliedErr, notAppliedErr error
	found.Applied, appliedErr = applied.ids(known, true)
	found.NotApplied, notAppliedErr = notApplied.ids(known, false)
	return len(known), errors.Join(appliedErr, notAppliedErr)
}

func (h *Home) lookUp(lists ...idFile) (map[string]acquaintance, error) {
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
	status, err := h.inspect(func(result batch.Result) { meet(result.ID, tried) })
	if err != nil {
		return nil, err
	} else if status.Running {
		return nil, batch.ErrLocked
	}
	for line, err := range results.Read(h.Out) {
		if strangers == 0 || err != nil {
			break
		} else if line.Untried() {
			meet(line.ID, untried)
		}
	}
	return known, nil
}

// ids returns the ids, or an error for the first that cannot be right.
func (list idFile) ids(known map[string]acquaintance, applied bool) (ids []string, _ error) {
	for i, entry := range list.entries {
		switch ids = append(ids, entry.ID); known[entry.ID] {
		case tried:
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
