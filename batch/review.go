package batch

import (
	"bytes"
	"cmp"
	"iter"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Review sends nothing. It yields where each item stands, in order, and then
// the items that only the journal knows. Call it before Run to check the whole
// input first, and after Run for a complete report. A Run that follows it also
// records the size of the input, for [Inspect].
//
// For each item that Run would stop at it yields an error, with only the ID and
// Line, and goes on if the loop does. Its last errors may be doubts, such as
// [ErrInputEdited], which Run, seeing one item at a time, cannot find.
func (j *Job) Review(items iter.Seq2[Item, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if j.closed {
			yield(Result{}, errClosed)
			return
		}
		j.pass++
		review, position, flawed := &review{Job: j, comparison: identity.NewComparison(j.dir, j.stored == 0)}, 0, false
		defer review.comparison.Close()
		if !j.begun {
			if err := review.findNeighbours(); err != nil {
				yield(Result{}, err)
				return
			}
		}
		for item, err := range items {
			var result Result
			if position++; err == nil {
				if result, err = review.standing(item, position); err != nil {
					result = Result{ID: item.ID, Line: cmp.Or(item.Line, position)}
				}
			}
			if flawed = flawed || err != nil; !yield(result, err) {
				return
			}
		}
		// Unless every item was read, nobody knows which are absent.
		if flawed {
			return
		}
		if !review.absent(yield) {
			return
		}
		review.found.input = review.comparison.Input
		j.census = review.found
		for _, doubt := range review.doubts() {
			if j.unlessAllowed(doubt) != nil && !yield(Result{}, doubt) {
				return
			}
		}
	}
}

type review struct {
	*Job
	comparison *identity.Comparison
	neighbours []neighbour
	// entry serves each item in turn.
	entry entry
	// met counts the items that the journal has a record of.
	met int
	// unfinished says that it has an item that is not done.
	unfinished bool
	found      census
}

func (r *review) standing(item Item, position int) (Result, error) {
	e := &r.entry
	if err := r.lookUpAs(e, item, position); err != nil {
		return Result{}, err
	}
	// These are of the record as it is stored, which decide may judge anew.
	record := &e.state.Record
	fresh, applied := record.At == 0 || e.changed(), mayBeApplied(record)
	if record.At != 0 {
		r.met++
		r.found.note(record, true, e.changed())
	}
	if err := r.decide(e); err != nil {
		return Result{}, err
	}
	if err := r.noteOvertaken(e); err != nil {
		return Result{}, err
	}
	if e.Flaw != "" {
		e.derived, e.copyOf, fresh = false, 0, false // it is no request, so it casts no doubt
		r.found.flawed++
	}
	r.found.harmful, r.unfinished = r.found.harmful || !r.harmless(e.Method), r.unfinished || record.Outcome != journal.Done
	r.comparison.Present(identity.Item{
		ID: e.ID, Content: e.content, Derived: e.derived, Applied: applied, Line: e.Line, CopyOf: e.copyOf, Fresh: fresh,
	})
	return e.result(), nil
}

// absent yields the items that only the journal knows, and says whether it came to their end.
func (r *review) absent(yield func(Result, error) bool) bool {
	if r.met == r.stored {
		return true
	}
	for record, err := range r.journal.Records() {
		var met index.Entry
		if err == nil {
			met, err = r.index.Get(itemName(record.ID))
		}
		if err != nil {
			yield(Result{}, err)
			return false
		}
		if met.Pass == r.pass {
			continue
		}
		r.found.note(&record, false, false)
		r.comparison.Missing(identity.Item{ID: record.ID, Content: record.Content, Derived: record.Derived, Applied: mayBeApplied(&record)}, !record.Absent)
		if !outlivesInput(&record) {
			continue
		}
		result := resultOf(&record)
		if result.Body, result.Absent = bytes.Clone(result.Body), true; !yield(result, nil) {
			return false
		}
	}
	return true
}

// outlivesInput says whether an item is worth reporting once it has left the
// input. One known by its content that had no effect is not: mended, it has another id.
func outlivesInput(record *journal.Record) bool { return mayBeApplied(record) || !record.Derived }

// doubts returns what each check of the whole input found, which is mostly nil.
func (r *review) doubts() []error {
	input := r.comparison.Input
	unchanged := r.stamp.HasInput(input)
	if unchanged && r.begun {
		return nil
	}
	if stored, _ := r.journal.Head(); len(r.journal.Crew().Others) > 0 {
		if job, _, err := r.signed(stored, input); err != nil || !bytes.Equal(job.Pact, stored.Pact) {
			return []error{cmp.Or(err, errOtherWork)}
		}
	}
	switch _, last := r.journal.Head(); {
	case !r.found.harmful, unchanged && r.comparison.AnyApplied() && r.unfinished:
		return nil
	case unchanged && !r.unfinished:
		return []error{r.comparison.Reordered(r.stamp)}
	case unchanged:
		return []error{r.sameWork()}
	default:
		return []error{r.comparison.Edits(r.stamp, last.Items), r.comparison.Copies(), r.sameWork()}
	}
}
