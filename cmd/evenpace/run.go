package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
)

// console is where a command prints. It shows escape codes as text.
type console struct{ out, err io.Writer }

func consoleOf(cmd *cobra.Command) console {
	return console{plain.Writer(cmd.OutOrStdout()), plain.Writer(cmd.ErrOrStderr())}
}

func runJob(ctx context.Context, o *job.Options, c console) error {
	j, err := job.Open(o)
	if err != nil {
		return withAdvice(err)
	}
	defer j.Close()
	checked, err := j.Check(ctx, func(fault error) { fmt.Fprintf(c.err, "%s: %v\n", o.Input, withAdvice(fault)) })
	if err != nil && errors.Is(err, ctx.Err()) {
		fmt.Fprintln(c.out, "Nothing was sent.")
		return errUnfinished
	} else if err != nil {
		return err
	}
	printChecked(c.err, o, checked)

	if o.DryRun {
		preview, err := j.Preview(checked)
		if err == nil {
			printPreview(c.out, o, checked, preview)
		}
		return err
	}
	end, err := j.Send(ctx, checked)
	if err != nil {
		return err
	}
	if printEnding(c.out, o, end); end.Unsaved != nil || end.Unreported != nil || !end.AllDone() {
		return errUnfinished
	}
	return nil
}

func printChecked(w io.Writer, o *job.Options, checked *job.Checked) {
	if checked.Items() == 0 {
		fmt.Fprintf(w, "%s has no rows.\n", o.Input)
	} else {
		fmt.Fprintf(w, "Read %s as %s.\n", count(checked.Items(), "row"), checked.Layout)
	}
	switch strings.ToLower(filepath.Ext(o.Out)) {
	case ".csv", ".tsv", ".xls", ".xlsx":
		if o.Report == "" {
			fmt.Fprintf(w, "%s will hold JSON Lines, whatever its name. For a spreadsheet, add --report FILE.csv.\n", o.Out)
		}
	}
	if checked.BlindPacks {
		fmt.Fprintln(w, "Without --pack-failed, a 2xx other than 207 marks its whole pack done, whatever its body says.")
	}
	for _, id := range checked.NotResent {
		fmt.Fprintf(w, "--resend: the row %q is done, so it is not sent again. If it was not applied, say so with evenpace resolve --not-applied.\n", id)
	}
}

func printPreview(w io.Writer, o *job.Options, checked *job.Checked, preview *job.Preview) {
	packed := o.Pack.Rows > 0
	for _, sample := range preview.Samples {
		note := ""
		if packed {
			note = ", shown as a pack of one"
		}
		fmt.Fprintf(w, "# line %d, id %s%s\n%s\n", sample.Line, plain.Line(sample.ID), note, sample.Request)
	}
	fmt.Fprintf(w, "%s.\nA run would send ", counted(&checked.Tally))
	if packed {
		fmt.Fprintf(w, "%s in at least ", count(checked.ToSend, "row"))
	}
	if fmt.Fprint(w, count(preview.Requests, "request")); preview.Requests > 0 {
		fmt.Fprintf(w, " in about %s, at the limit known before the first answer", roughly(preview.Duration))
	}
	fmt.Fprintln(w, ". Nothing was sent.")
}

const damageAdvice = `nothing was sent.
Do not delete it and run the job again: every row would be sent a second time.
If you have a copy of the journal from after the last run, put it back.
If not, the results still show the rows that are done. Take those and the unknown
ones out of the input, and run the rest as a new job, with another --out. If the
last run was killed, look up at the provider any row that the results leave out`

// withAdvice adds what to do about an error, in terms of the command's flags.
func withAdvice(err error) error {
	for _, known := range []struct {
		err    error
		advice string
	}{
		{batch.ErrLocked, "wait for it to end"},
		{batch.ErrDamaged, damageAdvice},
		{batch.ErrOtherJob, "to start a new job, which sends every row, choose another --out"},
		{batch.ErrItemChanged, "restore the row and the flags that shape it, or give it a new id to send it as a new one. " +
			"If it was not applied, say so with evenpace resolve --not-applied; an unknown row can also go again with --resend"},
		{batch.ErrInputEdited, "a row that was edited, or is now built or named differently, would be applied a second time. " +
			"If the rows that are new were never sent, pass --allow-edits"},
	} {
		if errors.Is(err, known.err) {
			return fmt.Errorf("%w; %s", err, known.advice)
		}
	}
	return err
}
