package batch

import (
	"bytes"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Status is a job as someone outside it sees it.
type Status struct {
	// Tally counts an item as Unknown while its request is in flight.
	Tally
	// Untried is the part of NotSent that no request has carried. Only a Run that
	// followed a [Job.Review] can know it; otherwise it is zero.
	Untried int
	// Counted says that the size of the input is known, so that Untried is too.
	Counted bool
	// Running says that a process has the job open.
	Running bool
	Wait    Wait
	// Budgets are the last run's, and Totals what all runs have spent of each.
	Budgets, Totals map[string]float64

	_ [0]func()
}

// Inspect is [InspectStore] for the journal at path.
func Inspect(path string, each func(Result)) (Status, error) { return InspectStore(File(path), each) }

// InspectStore reads a journal, during a run or after it, and disturbs nothing.
// If each is not nil, it is given the result of every item that has been tried,
// without its Line or Pending.
func InspectStore(store Store, each func(Result)) (status Status, err error) {
	err = store.Inspect(func(contents journal.Reader, running bool) error {
		present := 0
		for record, err := range contents.Records() {
			if err != nil {
				return err
			}
			if !record.Absent {
				present++
			} else if !outlivesInput(&record) {
				continue
			}
			result := resultOf(&record)
			result.Absent = record.Absent
			if crew := contents.Crew(); running && result.Reason == cutOff && (!crew.Shared || crew.Has(record.Worker)) {
				result.Reason = "no answer has come"
			}
			if status.Add(result); each != nil {
				result.Body = bytes.Clone(result.Body)
				each(result)
			}
		}
		job, note := contents.Head()
		status.Untried, status.Counted = max(0, note.Items-present), note.Items > 0
		status.NotSent += status.Untried
		if status.Running = running; running && job.Name == "" {
			status.Wait.Reason = "the check of its input"
		} else if running {
			status.Wait = Wait{Reason: note.Wait, Until: note.Until}
		}
		status.Budgets = note.Budgets
		status.Totals, err = totalsOf(contents, note.Budgets)
		return err
	})
	return status, err
}

// Lookup returns where the item with an id stands in the journal, without its
// Pending. Its Line is from the last pass over the input, and zero if that did not meet it.
func (j *Job) Lookup(id string) (Result, error) {
	if j.closed {
		return Result{}, errClosed
	}
	record := journal.Record{ID: id}
	met, err := j.index.Get(itemName(id))
	if met.At != 0 {
		record, err = j.journal.Get(met.At)
	}
	result := resultOf(&record)
	if met.Pass == j.pass {
		result.Line = met.Line
	}
	return result, err
}

// Runs counts the calls of Run that the journal has recorded, so an
// older copy of it has fewer. It may be called while Run reads the items.
func (j *Job) Runs() int { return j.stamp.Runs }
