package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
)

const resolveHelp = `Record what you found out about a job's unknown rows. RESULTS is the file that
run had as --out; a job in Postgres needs only --journal and --job. A row that
was applied becomes done, and the next run sends a row that was not.

--found takes the provider's whole list, as it was exported: CSV, JSON, or one
id on each line. Export it after the last run has ended. The other two lists
have one id on each line. - is standard input.

It sends nothing. If it refuses a list, it changes nothing.`

func newResolveCommand() *cobra.Command {
	var files job.Files
	var findings job.Findings
	var allow []string
	cmd := &cobra.Command{
		Use:   "resolve RESULTS --found FILE",
		Short: "Record which unknown rows were applied, and which were not",
		Long:  resolveHelp,
		Example: `  evenpace resolve results.jsonl --found export.csv
  evenpace resolve results.jsonl --applied found.txt --not-applied missing.txt`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if whole := findings.Found != ""; whole && findings.Applied+findings.NotApplied != "" || !whole && findings.Applied == findings.NotApplied {
				return errors.New("give --found FILE alone, or else --applied FILE, --not-applied FILE or both; see evenpace resolve --help")
			}
			if findings.Allow, err = parseAllow(allow, resolveDoubts); err != nil {
				return err
			}
			findings.Stdin = cmd.InOrStdin()
			home, err := job.Locate(files)
			if err != nil {
				return err
			}
			defer home.Close()
			resolved, err := home.Resolve(findings)
			if resolved == nil {
				return withAdvice(fmt.Errorf("%w. Nothing was changed", err), files)
			}
			if printResolved(consoleOf(cmd).out, files, resolved); err == nil && resolved.Unsaved != nil {
				return errUnfinished
			}
			return withAdvice(err, files)
		},
	}
	cmd.Flags().StringVar(&findings.Found, "found", "", "a `file` of everything that the provider has")
	cmd.Flags().StringVar(&findings.Applied, "applied", "", "a `file` of ids that it has")
	cmd.Flags().StringVar(&findings.NotApplied, "not-applied", "", "a `file` of ids that it does not have")
	cmd.Flags().StringSliceVar(&allow, "allow", nil, "go ahead in spite of these `doubts`: "+wordsOf(resolveDoubts))
	nameAJob(cmd, &files)
	return cmd
}

func printResolved(w io.Writer, files job.Files, r *job.Resolved) {
	total := func(byOutcome map[batch.Outcome]int) (sum int) {
		for _, rows := range byOutcome {
			sum += rows
		}
		return sum
	}
	fmt.Fprintf(w, "Recorded %s as applied and %d as not applied", count(total(r.Applied), "row"), total(r.NotApplied))
	if r.Unchanged > 0 {
		fmt.Fprintf(w, "; %d needed no change", r.Unchanged)
	}
	fmt.Fprintln(w, ".")
	if rows := r.Applied[batch.Rejected] + r.Applied[batch.NotSent]; rows > 0 {
		fmt.Fprintf(w, "%s that the job had as rejected or not sent will now never be sent.\n", count(rows, "row"))
	}
	if rows := r.NotApplied[batch.Done]; rows > 0 {
		fmt.Fprintf(w, "%s that the job had as done will be sent again.\n", count(rows, "row"))
	}
	if r.Unsaved != nil {
		fmt.Fprintf(w, "The journal has it, but %s is out of date until the next run: %v.\n", files.Out, r.Unsaved)
	}
	if printCounts(w, &r.Status); r.Status.NotSent > 0 {
		fmt.Fprintln(w, "Run the job's command again to send the rest.")
	}
}
