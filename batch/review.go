package batch

import (
	"cmp"
	"fmt"
	"iter"
)

// Review sends nothing. It yields where each item stands, in order, and then
// the items that only the journal knows. Call it before Run to check the whole
// input first, and after Run for a complete report.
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
}

func (r *review) standing(item Item, position int) (Result, error) {
	e, err := r.lookUp(item, position)
	if err != nil {
		return Result{}, err
	}
	next, err := r.decide(e)
	if err != nil {
		return Result{}, err
	}
	if e.record.ID == "" {
		r.fresh++
		r.byContent = r.byContent || e.derived
		if err := r.noteSpelling(e); err != nil {
			return Result{}, err
		}
	} else if mayBeApplied(e.record.Outcome, e.record.Doubted) {
		r.kept++
	}
	result := e.result()
	result.Pending = next != leave
	return result, nil
}

func (r *review) absent(yield func(Result) bool) error {
	for heading, err := range r.journal.Headings() {
		if err != nil {
			return err
		}
		if met, err := r.index.Get(itemName(heading.ID)); err != nil {
			return err
		} else if met.Pass == r.pass {
			continue
		}
		record, err := r.journal.Get(heading.Seq)
		if err != nil {
			return err
		}
		if mayBeApplied(record.Outcome, record.Doubted) {
			r.gone++
			r.byContent = r.byContent || record.Derived
			if err := r.seekRespelling(record.ID); err != nil {
				return err
			}
		} else if record.Derived {
			continue // it had no effect, and its mended form has another id
		}
		result := resultOf(record)
		if result.Absent = true; !yield(result) {
			return nil
		}
	}
	return r.suspicion()
}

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
