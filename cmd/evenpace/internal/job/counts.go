package job

import "github.com/evenpace-go/evenpace/batch"

// Counts is a batch.Tally, and what only a pass over the input can add to it.
type Counts struct {
	batch.Tally
	// Pending rows are those that the same command would send, and Retriable the unknown ones among them.
	Pending, Retriable int
	// Truncated counts the rows that are done, but whose answers are incomplete.
	Truncated int
	// AbsentUnknown is the part of Unknown that has left the input, and rows how many are in it.
	AbsentUnknown, rows int
	// First holds the ids and lines of each outcome's first rows; for Done, of those done in part.
	First map[batch.Outcome][]batch.Result
}

// firstKept is how many rows of each outcome a summary names.
const firstKept = 3

func (c *Counts) add(result batch.Result) {
	c.Add(result)
	c.noteFirst(result)
	if !result.Absent {
		c.rows++
	}
	unknown := result.Outcome == batch.Unknown
	switch {
	case result.Absent && unknown:
		c.AbsentUnknown++
	case result.Absent:
	case result.Pending:
		if c.Pending++; unknown {
			c.Retriable++
		}
	case result.Outcome == batch.Done && result.Truncated:
		c.Truncated++
	}
}

func (c *Counts) noteFirst(result batch.Result) {
	if result.Absent && result.Outcome != batch.Unknown || result.Outcome == batch.Done && !result.Partial || len(c.First[result.Outcome]) == firstKept {
		return
	}
	if c.First == nil {
		c.First = map[batch.Outcome][]batch.Result{}
	}
	c.First[result.Outcome] = append(c.First[result.Outcome], batch.Result{ID: result.ID, Line: result.Line})
}

// Rows is how many the input has.
func (c *Counts) Rows() int { return c.rows }

// AllDone says that nothing is left to do or to look into.
func (c *Counts) AllDone() bool { return c.Done-c.Partial == c.Items() }
