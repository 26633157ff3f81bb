package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// shownErrors is how many faults in the input are listed before the check gives up.
const shownErrors = 10

type console struct {
	in       io.Reader
	out, err io.Writer
}

// runner is one "evenpace run".
type runner struct {
	flags   *runFlags
	console console
	recipe  *request.Recipe
	api     *wiring.API
	job     *batch.Job
	// snapshot is the input as it was checked. It cannot change under the job,
	// and it can be read again even if it came from a pipe.
	snapshot *scratch.File
}

func runJob(ctx context.Context, f *runFlags, c console) (err error) {
	r := &runner{flags: f, console: c}
	if r.recipe, err = request.NewRecipe(f.requestOptions()); err != nil {
		return err
	}
	if r.api, err = wiring.Connect(&f.api, wiring.Use{
		Connections: f.concurrency, Notices: c.err,
		Header: r.recipe.Header(), SecretQuery: r.recipe.SecretQuery(), Secrets: r.recipe.Secrets(),
	}); err != nil {
		return err
	}
	defer r.api.Close()
	source, err := r.openInput()
	if err != nil {
		return err
	}
	defer source.Close()
	if err := r.openJob(); err != nil {
		return withAdvice(err)
	}
	defer r.job.Close()
	defer r.snapshot.Close()

	before, err := r.check(ctx, io.TeeReader(source, r.snapshot))
	if err != nil {
		return err
	}
	if f.dryRun {
		return r.preview(before)
	}
	return r.send(ctx, before)
}

func (r *runner) openInput() (io.ReadCloser, error) {
	if r.flags.input == "-" {
		return io.NopCloser(r.console.in), nil
	}
	return os.Open(r.flags.input)
}

func (r *runner) openJob() (err error) {
	f := r.flags
	resuming, err := checkPaths(f)
	if err != nil {
		return err
	}
	config := batch.Config{
		URL: r.recipe.Target().String(), Method: f.method, Header: r.recipe.Header(),
		Name: f.job, KeyLifetime: f.keyLifetime, Resend: f.resend, AllowEdits: f.allowEdits,
		MaxConcurrency: f.concurrency, MaxItems: f.limit,
	}
	scratchDir := ""
	if resuming || !f.dryRun {
		config.Journal, scratchDir = f.journal, filepath.Dir(f.journal)
	}
	if r.job, err = batch.Open(r.api.Client, config); err != nil {
		return err
	}
	if r.snapshot, err = scratch.NewFile(scratchDir); err != nil {
		return errors.Join(err, r.job.Close())
	}
	return nil
}

func (r *runner) items() iter.Seq2[batch.Item, error] {
	return r.recipe.Items(io.NewSectionReader(r.snapshot, 0, math.MaxInt64), nil)
}

// check reads the whole input, and compares it with the journal.
func (r *runner) check(ctx context.Context, source io.Reader) (*tally, error) {
	standing, faults, layout := &tally{}, 0, ""
	unmet := slices.Clone(r.flags.resendIDs)
	for result, err := range r.job.Review(r.recipe.Items(source, func(found string) { layout = found })) {
		if ctx.Err() != nil {
			fmt.Fprintln(r.console.out, "Nothing was sent.")
			return nil, errUnfinished
		}
		// A disk that fails is no fault of a row, and would fail for every row.
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%w; nothing was sent", failure)
		}
		if err != nil {
			fmt.Fprintf(r.console.err, "%s: %v\n", r.flags.input, withAdvice(err))
			if faults++; faults == shownErrors {
				return nil, fmt.Errorf("gave up after %d errors; nothing was sent", faults)
			}
			continue
		}
		standing.add(result)
		unmet = slices.DeleteFunc(unmet, func(id string) bool { return id == result.ID && !result.Absent })
	}
	switch {
	case faults > 0:
		return nil, errors.New("nothing was sent")
	case len(unmet) > 0:
		return nil, fmt.Errorf("--resend: no row has the id %q; nothing was sent", unmet[0])
	case standing.rows == 0:
		fmt.Fprintf(r.console.err, "%s has no rows.\n", r.flags.input)
	default:
		fmt.Fprintf(r.console.err, "Read %s as %s.\n", count(standing.rows, "row"), layout)
	}
	return standing, nil
}

func (r *runner) send(ctx context.Context, before *tally) error {
	started := time.Now()
	report := summary{flags: r.flags}
	if toSend := r.flags.toSend(before.pending); toSend > 0 {
		// Results appear as they come, and none from an earlier run outlives its truth.
		live, err := createResults(r.flags.out)
		if err != nil {
			return err
		}
		report.sent, report.stopped = r.stream(ctx, live, toSend)
		report.stopped = errors.Join(report.stopped, live.close())
	}
	report.elapsed = time.Since(started)
	report.unsaved = replaceResults(r.flags.out, r.job.Review(r.items()), &report.tally)
	report.uncounted = before.rows - report.rows
	report.print(r.console.out)
	if report.unsaved != nil || !report.allDone() {
		return errUnfinished
	}
	return nil
}

func (r *runner) stream(ctx context.Context, live *resultFile, toSend int) (sent int, stopped error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	progress := startProgress(r.console.err, r.api, toSend, live.flush)
	defer progress.finish()
	for result, err := range r.job.Run(ctx, r.items()) {
		if err != nil {
			return sent, err
		}
		if result.SentThisRun {
			sent++
			progress.add(result)
		}
		if err := live.write(result); err != nil {
			stop(errors.New("the results cannot be written"))
		}
	}
	return sent, nil
}

// withAdvice adds what to do about an error, in terms of the command's flags.
func withAdvice(err error) error {
	for _, known := range []struct {
		err    error
		advice string
	}{
		{batch.ErrLocked, "wait for it to end"},
		{batch.ErrOtherJob, "to start a new job, which sends every row, choose another --out"},
		{batch.ErrItemChanged, "restore the row and the flags that shape it, or give it a new id to send it as a new one; an unknown row can go again with --resend"},
		{batch.ErrInputEdited, "a row that was edited, or is now built or named differently, would be applied a second time. " +
			"If the rows that are new were never sent, pass --allow-edits"},
	} {
		if errors.Is(err, known.err) {
			return fmt.Errorf("%w; %s", err, known.advice)
		}
	}
	return err
}
