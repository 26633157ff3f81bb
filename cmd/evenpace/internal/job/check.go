package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
)

const (
	// shownFaults is how many faults in the input are told before the check gives up.
	shownFaults = 10
	previewed   = 3
)

// Checked is what Check found.
type Checked struct {
	Counts
	// Layout says in words how the input was understood.
	Layout string
	// ToSend is how many rows this run may send.
	ToSend int
	// NotResent holds the ids given to --resend that are done.
	NotResent []string
}

// Check reads the whole input, and compares it with the journal. It tells
// onFault of each row at fault. If ctx ends, it returns ctx's error.
func (j *Job) Check(ctx context.Context, onFault func(error)) (*Checked, error) {
	c, faults := &Checked{}, 0
	unmet := slices.Clone(j.options.Resend.IDs)
	var current request.Entry
	for result, err := range j.batch.Review(j.itemsIn(io.TeeReader(j.source, j.snapshot), &current, func(layout string) { c.Layout = layout })) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A disk that fails is no fault of a row, and would fail for every row.
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%w; nothing was sent", failure)
		}
		if err != nil {
			if onFault(err); faults == shownFaults-1 {
				return nil, fmt.Errorf("gave up after %d errors; nothing was sent", shownFaults)
			}
			faults++
			continue
		}
		if c.add(result); result.Absent {
			continue
		}
		if j.options.Report != "" {
			if err := j.columns.Add(current.Row); err != nil {
				return nil, fmt.Errorf("--report: %w; nothing was sent", err)
			}
		}
		if slices.Contains(unmet, result.ID) {
			unmet = slices.DeleteFunc(unmet, func(id string) bool { return id == result.ID })
			if result.Outcome == batch.Done {
				c.NotResent = append(c.NotResent, result.ID)
			}
		}
	}
	switch {
	case faults > 0:
		return nil, errors.New("nothing was sent")
	case len(unmet) > 0:
		return nil, fmt.Errorf("--resend: no row has the id %q; nothing was sent", unmet[0])
	case c.rows == 0 && c.Absent+c.Unknown > 0:
		return nil, fmt.Errorf("%s has no rows, though the job has; if its export failed, make it again. Nothing was changed", j.options.Input)
	}
	if err := j.checkWitnesses(); err != nil {
		return nil, err
	}
	c.ToSend = j.options.toSend(c.Pending)
	return c, nil
}

// Preview is what --dry-run shows.
type Preview struct {
	Samples []Sample
	// Requests is the fewest that the run needs, and Duration how long the limit makes them take, if it is known.
	Requests int
	Duration time.Duration
}

// Sample is a row's request, written out. With --pack it is a pack of that row alone.
type Sample struct {
	ID      string
	Line    int
	Request string
}

// Preview sends nothing.
func (j *Job) Preview(checked *Checked) (*Preview, error) {
	p := &Preview{Requests: (checked.ToSend + j.perRequest() - 1) / j.perRequest()}
	if j.options.LimitKnown {
		p.Duration = j.api.Paced.Forecast(p.Requests)
	}
	var current request.Entry
	for result, err := range j.batch.Review(j.items(&current)) {
		if err != nil {
			return nil, err
		}
		if len(p.Samples) == min(checked.ToSend, previewed) {
			break
		}
		if item := current.Item; result.Pending {
			if j.pack != nil {
				item.Body = fmt.Appendf(nil, "%s[%s]%s", j.pack.Prefix, item.Body, j.pack.Suffix)
			}
			p.Samples = append(p.Samples, Sample{result.ID, result.Line, j.recipe.Describe(item, j.options.API.TokenURL != "")})
		}
	}
	return p, nil
}
