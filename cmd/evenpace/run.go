package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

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
		return withAdvice(err, o.Files)
	}
	defer j.Close()
	checked, err := j.Check(ctx, func(fault error) { fmt.Fprintf(c.err, "%s: %v\n", o.Input, withAdvice(fault, o.Files)) })
	if err != nil && errors.Is(err, ctx.Err()) {
		fmt.Fprintln(c.out, "Nothing was sent.")
		return errUnfinished
	} else if err != nil {
		return withAdvice(err, o.Files)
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
		return withAdvice(err, o.Files)
	}
	if printEnding(c.out, o, end); end.Unsaved != nil || end.Unreported != nil || !end.AllDone() {
		return errUnfinished
	}
	return nil
}

func printChecked(w io.Writer, o *job.Options, checked *job.Checked) {
	if checked.Rows() == 0 {
		fmt.Fprintf(w, "%s has no rows.\n", o.Input)
	} else {
		fmt.Fprintf(w, "Read %s as %s.\n", count(checked.Rows(), "row"), checked.Layout)
	}
	switch strings.ToLower(filepath.Ext(o.Out)) {
	case ".csv", ".tsv", ".xls", ".xlsx":
		if o.Report == "" {
			fmt.Fprintf(w, "%s will hold JSON Lines, whatever its name. For a spreadsheet, add --report FILE.csv.\n", o.Out)
		}
	}
	for _, id := range checked.NotResent {
		fmt.Fprintf(w, "--resend: the row %q is done, so it is not sent again. If it was not applied, say so with evenpace resolve --not-applied FILE --allow reopen-done.\n", id)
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
	if fmt.Fprint(w, count(preview.Requests, "request")); preview.Requests > 0 && !o.LimitKnown {
		fmt.Fprint(w, ". How long that takes depends on the API's limit, which --rate or --profile would give")
	} else if preview.Requests > 0 {
		fmt.Fprintf(w, " in about %s, at the limit known before the first answer", roughly(preview.Duration))
	}
	fmt.Fprintln(w, ". Nothing was sent.")
}
