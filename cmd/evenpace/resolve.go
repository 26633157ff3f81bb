package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
)

const resolveHelp = `Record what you found out about a job's rows. RESULTS is the file that run had
as --out. Each list has one id on each line; - is standard input.

A row that was applied becomes done, and is never sent again. A row that was not
is sent by the next run, even if it was marked done. So use a list of rows that
were not applied only once: after that run, it is no longer true.

It sends nothing, and changes every listed row or none.`

func newResolveCommand() *cobra.Command {
	var files job.Files
	var findings job.Findings
	cmd := &cobra.Command{
		Use:   "resolve RESULTS [--applied FILE] [--not-applied FILE]",
		Short: "Record which unknown rows were applied, and which were not",
		Long:  resolveHelp,
		Example: `  evenpace status results.jsonl --ids unknown > unknown.txt
  evenpace resolve results.jsonl --applied found.txt --not-applied missing.txt`,
		Args: resultsFile(&files),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if findings.Applied == findings.NotApplied {
				return errors.New("give --applied FILE, --not-applied FILE, or both with two files; see evenpace resolve --help")
			}
			findings.Stdin = cmd.InOrStdin()
			resolved, err := job.Resolve(files, findings)
			if resolved == nil && !errors.Is(err, batch.ErrDamaged) {
				return fmt.Errorf("%w. Nothing was changed", withAdvice(err))
			} else if err != nil {
				return withAdvice(err)
			}
			if printResolved(consoleOf(cmd).out, files, resolved); resolved.Unsaved != nil {
				return errUnfinished
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&findings.Applied, "applied", "", "a `file` of the ids that the provider has")
	cmd.Flags().StringVar(&findings.NotApplied, "not-applied", "", "a `file` of the ids that it does not have")
	cmd.Flags().StringVar(&files.Journal, "journal", "", "the journal's `file`, if run had one named")
	return cmd
}

func printResolved(w io.Writer, files job.Files, r *job.Resolved) {
	total := func(byOutcome map[batch.Outcome]int) (sum int) {
		for _, rows := range byOutcome {
			sum += rows
		}
		return sum
	}
	fmt.Fprintf(w, "Recorded %s as applied and %d as not applied; %d needed no change.\n", count(total(r.Applied), "row"), total(r.NotApplied), r.Unchanged)
	if rows := r.Applied[batch.Rejected] + r.Applied[batch.NotSent]; rows > 0 {
		fmt.Fprintf(w, "%s that the job had as rejected or not sent will now never be sent.\n", count(rows, "row"))
	}
	if rows := r.NotApplied[batch.Done]; rows > 0 {
		fmt.Fprintf(w, "%s that the job had as done will be sent again.\n", count(rows, "row"))
	}
	if r.Unsaved != nil {
		fmt.Fprintf(w, "The journal has it, but %s is out of date until the next run: %v.\n", files.Out, r.Unsaved)
	}
	if fmt.Fprintf(w, "%s.\n", counted(&r.Status.Tally)); r.Status.NotSent > 0 {
		fmt.Fprintln(w, "Run the job's command again to send the rest.")
	}
}
