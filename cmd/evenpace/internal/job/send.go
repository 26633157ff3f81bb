package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/progress"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
	"github.com/evenpace-go/evenpace/throttle"
)

// Ending is how a run ended.
type Ending struct {
	Counts
	Sent    int
	Elapsed time.Duration
	// Totals are what all runs have spent of each budget.
	Totals map[string]float64
	// Stopped is why sending ended early.
	Stopped error
	// Unsaved and Unreported are why the results, and the report, are not up to date.
	Unsaved, Unreported error
	// ReportKept says that the report was left as it was, since the input has no rows.
	ReportKept bool
	// Uncounted rows are missing from Counts, because the journal or the input could not be read.
	Uncounted int
	// HeldBack is why a row could not even be tried. The journal has no record of such a row.
	HeldBack string
}

// Send sends what is pending, and writes the results and the report.
func (j *Job) Send(ctx context.Context, checked *Checked) (*Ending, error) {
	started, end := time.Now(), &Ending{}
	// Even with nothing to send, a run records what the check found and waits for other workers.
	if err := j.stream(ctx, checked, end); err != nil {
		return nil, fmt.Errorf("%w; nothing was sent", err)
	}
	end.Elapsed, end.Totals = time.Since(started), j.batch.Totals()
	if j.save(end, checked.rows > 0); end.Unsaved == nil {
		j.unmark()
	}
	end.Uncounted = checked.rows - end.rows
	return end, nil
}

// stream returns an error only if the run could not start.
func (j *Job) stream(ctx context.Context, checked *Checked, end *Ending) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	show, flush := func(batch.Result) error { return nil }, func() {}
	if checked.ToSend > 0 {
		if err := j.mark(); err != nil {
			return err
		}
		// Results appear as they come, and none from an earlier run outlives its truth.
		live, err := results.Create(j.options.Out)
		if err != nil {
			return err
		}
		defer func() { end.Stopped = errors.Join(end.Stopped, live.Close(nil)) }()
		show, flush = live.Write, live.Flush
	}
	items := func(yield func(batch.Item, error) bool) {
		if checked.ToSend > 0 { // the run has its number by now
			if err := j.mark(); err != nil {
				stop(err)
			}
		}
		j.items(nil)(yield)
	}
	w := &watcher{Job: j, end: end, checked: checked, display: j.display(checked.ToSend, flush)}
	defer w.display.Finish()
	for result, err := range j.batch.Run(ctx, items) {
		if errors.Is(err, batch.ErrOtherJob) || errors.Is(err, batch.ErrSameWork) {
			return err
		} else if end.Stopped = err; err != nil {
			break
		}
		if w.see(result); show(result) != nil {
			stop(errors.New("the results cannot be written"))
		}
	}
	return nil
}

func (j *Job) display(rows int, onTick func()) *progress.Display {
	return progress.Start(j.options.Notices, progress.Job{
		Rows: rows, PerRequest: j.perRequest(), Forecast: j.api.Paced.Forecast, Pace: j.api.Paced.Pace,
		Scopes:  j.api.Paced.(interface{ States() []throttle.State }).States,
		Refused: func() int64 { return j.api.Monitor.Snapshot().Refused }, Wait: j.batch.Wait, OnTick: onTick,
		Spent: func() string { return progress.Spent(j.batch.Totals(), j.options.Budgets) },
	})
}

// watcher follows a run's results for the user.
type watcher struct {
	*Job
	end     *Ending
	checked *Checked
	display *progress.Display

	rejected, settled int
}

func (w *watcher) see(result batch.Result) {
	if w.home.Shared() && !result.Pending {
		w.settled++
		w.display.Reach(w.settled - (w.checked.rows - w.checked.Pending))
	}
	if !result.SentThisRun {
		if result.Attempts == 0 && result.Outcome == batch.NotSent {
			w.end.HeldBack = cmp.Or(w.end.HeldBack, result.Reason)
		}
		return
	}
	w.end.Sent++
	if w.display.Add(result); result.Outcome != batch.Rejected {
		return
	}
	// In a pack the rejected rows can end first, so it takes a whole pack of them to tell.
	const leastToWarn = 10
	if w.rejected++; w.rejected == max(leastToWarn, w.perRequest()) && w.rejected == w.end.Sent && w.options.MaxRejected == 0 {
		w.display.Say(allRejected(w.rejected, result))
	}
}

func allRejected(rows int, last batch.Result) string {
	return fmt.Sprintf("Warning: every row so far was rejected, all %d. The last drew a %d: %s. Ctrl-C stops the job safely, as would --max-rejected.",
		rows, last.Status, cmp.Or(last.Message(), last.Reason, "no message"))
}

// save writes the results and the report in the input's order, each in one step.
// It counts every row even if it cannot write them.
func (j *Job) save(end *Ending, anyRows bool) {
	out := results.Draft(j.options.Out)
	var report *results.Report
	// An export that failed must not cost the user the last report.
	if end.ReportKept = !anyRows && exists(j.options.Report); j.options.Report != "" && !end.ReportKept {
		report = results.NewReport(j.options.Report, &j.columns, j.options.Answers.PickNames()...)
	}
	var unread error
	var current request.Entry
	for result, err := range j.batch.Review(j.items(&current)) {
		if unread = err; err != nil {
			break
		}
		end.add(result)
		_ = out.Write(result) // Close returns it
		if report != nil && !result.Absent {
			report.Write(current.Row, result)
		}
	}
	if end.Unsaved = out.Close(unread); report != nil {
		end.Unreported = report.Close(unread)
	}
}
