package batch

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Review sends nothing. It yields where each item stands, in order, and then
// the items that only the journal knows. Call it before Run to check the whole
// input first, and after Run for a complete report. A Run that follows it also
// records the size of the input, for [Inspect].
//
// For each item that Run would stop at it yields an error, with only the ID and
// Line, and goes on if the loop does. Its last error may be [ErrInputEdited], which Run, seeing one
// item at a time, cannot find.
func (j *Job) Review(items iter.Seq2[Item, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if j.closed {
			yield(Result{}, errClosed)
			return
		}
		j.pass++
		review, position, flawed := &review{Job: j}, 0, false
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
		if err := review.absent(func(result Result) bool { return yield(result, nil) }); err != nil {
			yield(Result{}, err)
		}
	}
}

type review struct {
	*Job
	// fresh counts the items that the journal has not met, kept those in the
	// input that may have been applied, and gone such items that have left it.
	fresh, kept, gone int
	// byContent says that a fresh or a gone item has no id of its own.
	byContent bool
	// respelt describes a fresh id that differs from a gone one only in spelling.
	respelt error
	found   census
}

func (r *review) standing(item Item, position int) (Result, error) {
	e, err := r.lookUp(item, position)
	if err != nil {
		return Result{}, err
	}
	if err := r.decide(e); err != nil {
		return Result{}, err
	}
	if record := &e.state.Record; record.At == 0 {
		r.fresh++
		r.byContent = r.byContent || e.derived
		if err := r.noteSpelling(e); err != nil {
			return Result{}, err
		}
	} else {
		if mayBeApplied(record) {
			r.kept++
		}
		r.found.note(record, true, e.changed())
	}
	r.found.items++
	return e.result(), nil
}

// absent yields the items that only the journal knows, and concludes the review.
func (r *review) absent(yield func(Result) bool) error {
	if met := r.found.items - r.fresh; met < r.stored {
		for record, err := range r.journal.Records() {
			shown := false
			if err == nil {
				shown, err = r.miss(&record)
			}
			if err != nil {
				return err
			}
			if !shown {
				continue
			}
			result := resultOf(&record)
			if result.Body, result.Absent = bytes.Clone(result.Body), true; !yield(result) {
				return nil
			}
		}
	}
	r.census = r.found
	return r.suspicion()
}

// miss counts a record that this pass has not met, and says whether to show it.
func (r *review) miss(record *journal.Record) (shown bool, err error) {
	if met, err := r.index.Get(itemName(record.ID)); err != nil || met.Pass == r.pass {
		return false, err
	}
	r.found.note(record, false, false)
	if mayBeApplied(record) {
		r.gone++
		r.byContent = r.byContent || record.Derived
		err = r.seekRespelling(record.ID)
	}
	return outlivesInput(record), err
}

// outlivesInput says whether an item is worth reporting once it has left the
// input. One known by its content that had no effect is not: mended, it has another id.
func outlivesInput(record *journal.Record) bool { return mayBeApplied(record) || !record.Derived }

// suspicion says why a fresh item may be a gone one in another form. Where ids
// tell items apart, only a respelling or a change of all of them is suspect.
func (r *review) suspicion() error {
	switch {
	case r.config.AllowEdits:
	case r.respelt != nil:
		return r.respelt
	case r.fresh > 0 && r.gone > 0 && (r.byContent || r.kept == 0):
		return fmt.Errorf("%w: %d of the items already sent are gone from it, and %d in it are new to the journal",
			ErrInputEdited, r.gone, r.fresh)
	}
	return nil
}
