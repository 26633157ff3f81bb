package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/progress"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// Ending is how a run ended.
type Ending struct {
	Counts
	Sent    int
	Elapsed time.Duration
	// Stopped is why sending ended early.
	Stopped error
	// Unsaved and Unreported are why the results, and the report, are not up to date.
	Unsaved, Unreported error
	// Uncounted rows are missing from Counts, because the journal or the input could not be read.
	Uncounted int
	// HeldBack is why a row could not even be tried. The journal has no record of such a row.
	HeldBack string
}

// Send sends what is pending, and writes the results and the report.
func (j *Job) Send(ctx context.Context, checked *Checked) (*Ending, error) {
	started, end := time.Now(), &Ending{}
	if checked.ToSend > 0 {
		// Results appear as they come, and none from an earlier run outlives its truth.
		live, err := results.Create(j.options.Out)
		if err != nil {
			return nil, err
		}
		j.stream(ctx, live, checked.ToSend, end)
		end.Stopped = errors.Join(end.Stopped, live.Close(nil))
	} else {
		// A run of no rows still records what the check found, for "evenpace status".
		for _, err := range j.batch.Run(ctx, func(func(batch.Item, error) bool) {}) {
			end.Stopped = err
		}
	}
	end.Elapsed = time.Since(started)
	j.save(end)
	end.Uncounted = checked.Items() - end.Items()
	return end, nil
}

func (j *Job) stream(ctx context.Context, live *results.File, toSend int, end *Ending) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	display := progress.Start(j.options.Notices, progress.Job{
		Rows: toSend, PerRequest: j.perRequest(), Forecast: j.api.Paced.Forecast, Pace: j.api.Paced.Pace,
		Refused: func() int64 { return j.api.Monitor.Snapshot().Refused }, Wait: j.batch.Wait, OnTick: live.Flush,
	})
	defer display.Finish()
	// In a pack the rejected rows can end first, so it takes a whole pack of them to tell.
	const leastToWarn = 10
	rejected, toWarn := 0, max(leastToWarn, j.perRequest())
	for result, err := range j.batch.Run(ctx, j.items()) {
		if err != nil {
			end.Stopped = err
			return
		}
		if result.SentThisRun {
			end.Sent++
			display.Add(result)
			if result.Outcome == batch.Rejected {
				if rejected++; rejected == toWarn && end.Sent == toWarn && j.options.MaxRejected == 0 {
					display.Say(allRejected(toWarn, result))
				}
			}
		} else if result.Attempts == 0 {
			end.HeldBack = cmp.Or(end.HeldBack, result.Reason)
		}
		if err := live.Write(result); err != nil {
			stop(errors.New("the results cannot be written"))
		}
	}
}

func allRejected(rows int, last batch.Result) string {
	return fmt.Sprintf("Warning: every row so far was rejected, all %d. The last drew a %d: %s. Ctrl-C stops the job safely, as would --max-rejected.",
		rows, last.Status, cmp.Or(last.Message(), last.Reason, "no message"))
}

// save writes the results and the report in the input's order, each in one step.
// It counts every row even if it cannot write them.
func (j *Job) save(end *Ending) {
	out := results.Draft(j.options.Out)
	var report *results.Report
	if j.options.Report != "" {
		report = results.NewReport(j.options.Report, &j.columns)
	}
	var unread error
	for result, err := range j.batch.Review(j.items()) {
		if unread = err; err != nil {
			break
		}
		end.add(result)
		_ = out.Write(result) // Close returns it
		if report != nil && !result.Absent {
			report.Write(j.current.Row, result)
		}
	}
	if end.Unsaved = out.Close(unread); report != nil {
		end.Unreported = report.Close(unread)
	}
}
