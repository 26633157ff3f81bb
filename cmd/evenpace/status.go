package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/idlist"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/progress"
)

const statusHelp = `Say where a job stands: its counts, its main errors, whether it is running, and
why it waits. RESULTS is the file that run had as --out. A job in Postgres needs
only --journal and --job.

It works during a run and after it, and disturbs nothing. The exit status is 0
whatever the counts are, and 2 if the job cannot be read.`

func newStatusCommand() *cobra.Command {
	var files job.Files
	var asJSON bool
	var outcome string
	cmd := &cobra.Command{
		Use:   "status RESULTS",
		Short: "Say where a job stands, during a run or after it",
		Long:  statusHelp,
		Example: `  evenpace status results.jsonl
  evenpace status results.jsonl --ids unknown > unknown.txt
  evenpace status --journal '${DATABASE_URL}' --job night-2026-12-29`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("ids") && asJSON {
				return errors.New("give --ids or --json, not both")
			}
			home, err := job.Locate(files)
			if err != nil {
				return err
			}
			defer home.Close()
			if cmd.Flags().Changed("ids") {
				return withAdvice(printIDs(cmd.OutOrStdout(), cmd.ErrOrStderr(), home, outcome), files)
			}
			status, err := home.Status()
			if err != nil {
				return withAdvice(err, files)
			} else if asJSON {
				return printStatusJSON(cmd.OutOrStdout(), &status)
			}
			printStatus(consoleOf(cmd).out, &status)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&outcome, "ids", "", "list, one to a line, the ids with this `outcome`: done, rejected, not_sent or unknown")
	nameAJob(cmd, &files)
	return cmd
}

// nameAJob gives a command the argument and the flags that say which job is meant.
func nameAJob(cmd *cobra.Command, files *job.Files) {
	cmd.Flags().StringVar(&files.Journal, "journal", "", "the journal's file or Postgres `URL`, if run had one named")
	cmd.Flags().StringVar(&files.Name, "job", "", "the job's `name` in that database")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch named := cmd.Flags().Changed("journal"); {
		case named && strings.TrimSpace(files.Journal) == "":
			return errEmptyJournal
		case len(args) == 1 && args[0] != "":
			files.Out = args[0]
		case len(args) > 0 || !named:
			return fmt.Errorf("%s takes one file, the job's results, or else --journal; see %s --help", cmd.Name(), cmd.CommandPath())
		}
		return nil
	}
}

var errEmptyJournal = errors.New("--journal is empty, as when a variable is not set; it takes a file or a Postgres URL")

func printIDs(out, notices io.Writer, home *job.Home, name string) error {
	outcome := batch.Outcome(strings.ReplaceAll(strings.ToLower(name), "-", "_"))
	if !slices.Contains([]batch.Outcome{batch.Done, batch.Rejected, batch.NotSent, batch.Unknown}, outcome) {
		return fmt.Errorf("--ids takes done, rejected, not_sent or unknown, not %q", name)
	}
	list := bufio.NewWriter(out)
	unnamed, err := home.List(outcome, func(id string) { fmt.Fprintln(list, idlist.Format(id)) })
	if unnamed > 0 {
		fmt.Fprintf(notices, "That leaves out %s that no run has reached. The results list them once a run has ended, even one with --limit 0.\n", count(unnamed, "row"))
	}
	return errors.Join(err, list.Flush())
}

func printStatus(w io.Writer, status *batch.Status) {
	switch {
	case !status.Running:
		fmt.Fprintln(w, "The job is not running.")
	case status.Wait.Reason == "":
		fmt.Fprintln(w, "The job is running.")
	default:
		fmt.Fprintf(w, "The job is running, and is %s.\n", plain.Line(progress.Waiting(status.Wait)))
	}
	printCounts(w, status)
	printSpent(w, status.Totals, status.Budgets)
	advice := map[batch.Outcome]string{}
	if status.Running {
		advice[batch.Unknown] = "A row is unknown for as long as its request is in flight."
	}
	printCauses(w, &status.Tally, nil, advice)
	if status.Absent > 0 {
		fmt.Fprintf(w, "\nNo longer in the input, and not counted: %s.\n", count(status.Absent, "row"))
	}
}

func printCounts(w io.Writer, status *batch.Status) {
	if status.Counted {
		fmt.Fprintf(w, "%s.\n", counted(&status.Tally))
		return
	}
	fmt.Fprintf(w, "The journal has %s.\nThe total is not known, since rows that were never tried are not in it. A run counts them, even with --limit 0.\n",
		counted(&status.Tally))
}

type statusJSON struct {
	Running  bool               `json:"running"`
	Waiting  *waitJSON          `json:"waiting"`
	Rows     int                `json:"rows"`
	Counted  bool               `json:"total_known"`
	Done     int                `json:"done"`
	Partial  int                `json:"partial"`
	Rejected int                `json:"rejected"`
	NotSent  int                `json:"not_sent"`
	Unknown  int                `json:"unknown"`
	Absent   int                `json:"absent"`
	Totals   map[string]float64 `json:"totals,omitempty"`
	Budgets  map[string]float64 `json:"budgets,omitempty"`
	Errors   []causeJSON        `json:"errors"`
}

type waitJSON struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until,omitzero"`
}

type causeJSON struct {
	Outcome batch.Outcome `json:"outcome"`
	Status  int           `json:"status,omitempty"`
	Message string        `json:"message"`
	Count   int           `json:"count"`
	IDs     []string      `json:"ids"`
}

func printStatusJSON(w io.Writer, s *batch.Status) error {
	shown := statusJSON{
		Running: s.Running, Rows: s.Items(), Counted: s.Counted, Done: s.Done, Partial: s.Partial, Rejected: s.Rejected,
		NotSent: s.NotSent, Unknown: s.Unknown, Absent: s.Absent, Totals: s.Totals, Budgets: s.Budgets, Errors: []causeJSON{},
	}
	if s.Wait.Reason != "" {
		shown.Waiting = &waitJSON{s.Wait.Reason, s.Wait.Until.Round(time.Second)}
	}
	for _, cause := range s.Causes() {
		group := causeJSON{Outcome: cause.Outcome, Status: cause.Status, Message: cause.Message, Count: cause.Count}
		for _, example := range cause.Examples {
			group.IDs = append(group.IDs, example.ID)
		}
		shown.Errors = append(shown.Errors, group)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(shown)
}
