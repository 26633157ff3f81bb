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
	// followed a [Job.Review] can know it; otherwise it is zero, and left out.
	Untried int
	// Running says that a process has the job open.
	Running bool
	Wait    Wait

	_ [0]func()
}

// Inspect reads the journal at path, during a run or after it, and disturbs
// nothing. If each is not nil, it is given the result of every item that has
// been tried, without its Line or Pending.
func Inspect(path string, each func(Result)) (status Status, err error) {
	err = journal.Inspect(path, func(contents *journal.Contents, running bool) error {
		for record, err := range contents.Records() {
			if err != nil {
				return err
			}
			if record.Absent && !outlivesInput(&record) {
				continue
			}
			result := resultOf(&record)
			result.Absent = record.Absent
			if running && result.Reason == cutOff {
				result.Reason = "no answer has come"
			}
			if status.Add(result); each != nil {
				result.Body = bytes.Clone(result.Body)
				each(result)
			}
		}
		status.Untried = max(0, contents.Note.Items-status.Items())
		status.NotSent += status.Untried
		if status.Running = running; running && contents.Job.Name == "" {
			status.Wait.Reason = "the check of its input"
		} else if running {
			status.Wait = Wait{Reason: contents.Note.Wait, Until: contents.Note.Until}
		}
		return nil
	})
	return status, err
}
