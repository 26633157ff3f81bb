package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch/pgjournal"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
)

const jobsHelp = `List the jobs that a Postgres database keeps, oldest first, or delete one.

Only a job with no unknown or unsent row can be deleted, unless it is abandoned.
Its name can never be used again, so that a late worker cannot start it afresh.`

func newJobsCommand() *cobra.Command {
	var journal, doomed string
	var abandon bool
	cmd := &cobra.Command{
		Use:   "jobs --journal URL",
		Short: "List the jobs in a database, or delete a finished one",
		Long:  jobsHelp,
		Example: `  evenpace jobs --journal '${DATABASE_URL}'
  evenpace jobs --journal '${DATABASE_URL}' --delete night-2026-12-29`,
		RunE: func(cmd *cobra.Command, args []string) error {
			deleting := cmd.Flags().Changed("delete")
			if len(args) > 0 || journal == "" || deleting && doomed == "" || abandon && !deleting {
				return errors.New("jobs takes --journal URL, and to delete one, --delete NAME; see evenpace jobs --help")
			}
			pool, err := job.Database(journal)
			if err != nil {
				return err
			}
			defer pool.Close()
			out := consoleOf(cmd).out
			if !deleting {
				jobs, err := pgjournal.List(cmd.Context(), pool)
				if err != nil {
					return err
				}
				return printJobs(out, jobs)
			}
			if err := pgjournal.Delete(cmd.Context(), pool, doomed, abandon); errors.Is(err, pgjournal.ErrUnfinished) {
				return fmt.Errorf("%w; finish it, or add --abandon to lose the record of what it sent", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(out, "Deleted the job %q.\n", doomed)
			return nil
		},
	}
	cmd.Flags().StringVar(&journal, "journal", "", "the database's `URL`")
	cmd.Flags().StringVar(&doomed, "delete", "", "delete the job with this `name`")
	cmd.Flags().BoolVar(&abandon, "abandon", false, "delete it even if it is not finished")
	return cmd
}

func printJobs(w io.Writer, jobs []pgjournal.Job) error {
	const gap = 2
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	fmt.Fprintln(table, "JOB\tCREATED\tUPDATED\tWORKERS")
	for _, listed := range jobs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\n",
			plain.Line(listed.Name), listed.Created.Local().Format(time.DateTime), listed.Updated.Local().Format(time.DateTime), listed.Workers)
	}
	return table.Flush()
}
