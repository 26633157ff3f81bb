package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
)

// doubt is a reason to stop before anything is sent, and its word for --allow.
type doubt struct {
	word string
	err  error
	// otherwise is the likely cause and the way on for it, and harmless says when to go ahead instead.
	otherwise, harmless string
}

// newJob stands, in advice, for the flag that names a job.
const newJob = "{new job}"

var runDoubts = []doubt{
	{"account", batch.ErrOtherAccount,
		"If it is, as after a trial on a test token, choose another " + newJob + ", and every row is sent to it.\n" +
			"For tokens that are renewed between runs, give every run --account NAME",
		"it is the same account"},
	{"edits", batch.ErrInputEdited,
		"If this is new work, such as the next month's file, choose another " + newJob + ", and every row is sent.\n" +
			"If it is the old file, restore it and the flags that shape its rows, such as --id",
		"no new row is a sent one in another form, and the rows that were sent need not go again"},
	{"duplicates", batch.ErrIdenticalItems,
		"If the export has doubled it, take the copy out. With --id, rows are told apart by a field",
		"each copy is to be sent"},
	{"same-work", batch.ErrSameWork,
		"To finish that job, run it again as it was. If this should be a new file, check the export",
		"every row is to be sent a second time"},
	{"old-journal", job.ErrOldJournal,
		"It may be an older copy, or another job's. Put back the journal of the last run, or for new work choose another --out",
		"what it does not record is to be sent again"},
}

var resolveDoubts = []doubt{
	{"used-list", batch.ErrUsedList,
		"It cannot know of rows that were sent since, so ask the provider for a new one",
		"it is new, and only happens to be the same"},
	{"unproven-list", batch.ErrUnprovenList,
		"Check that it is a whole export, from the right account, with the ids that run had as --id",
		"the provider has none of the rows"},
	{"reopen-done", batch.ErrReopensDone,
		"If the list is from before the last run, ask the provider for a new one",
		"the done rows in it were not applied after all"},
	{"dead-workers", batch.ErrLapsedWorker,
		"Make sure that the process has ended, and only then get the list",
		"every worker that lapsed is dead"},
}

func wordsOf(doubts []doubt) string {
	var words []string
	for _, d := range doubts {
		words = append(words, d.word)
	}
	return strings.Join(words, ", ")
}

// parseAllow turns the words of --allow into the errors that they stand for.
func parseAllow(words []string, doubts []doubt) (allowed []error, _ error) {
	for _, word := range words {
		i := slices.IndexFunc(doubts, func(d doubt) bool { return strings.EqualFold(d.word, strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("--allow takes any of %s, not %q", wordsOf(doubts), word)
		}
		allowed = append(allowed, doubts[i].err)
	}
	return allowed, nil
}

const damageAdvice = `Do not delete it and run the job again: every row would be sent a second time.
If you have a copy of the journal from after the last run, put it back.
If not, the results still show the rows that are done. Take those and the unknown
ones out of the input, and run the rest as a new job, with another --out. If the
last run was killed, look up at the provider any row that the results leave out`

// withAdvice adds what to do about an error, in terms of the command's flags.
func withAdvice(err error, files job.Files) error {
	advice := adviceOn(err)
	if advice == "" {
		return err
	}
	flag := "--out"
	if files.Shared() {
		flag = "--job"
	}
	return fmt.Errorf("%w.\n%s.", err, strings.ReplaceAll(advice, newJob, flag)) //nolint:staticcheck // these are sentences for the user
}

func adviceOn(err error) string {
	for _, d := range slices.Concat(runDoubts, resolveDoubts) {
		if errors.Is(err, d.err) {
			return fmt.Sprintf("%s.\nIf %s, add --allow %s", d.otherwise, d.harmless, d.word)
		}
	}
	switch {
	case errors.Is(err, batch.ErrLocked):
		return "Wait for it to end"
	case errors.Is(err, batch.ErrDamaged):
		return damageAdvice
	case errors.Is(err, batch.ErrOtherJob):
		return "To resume the job, run it as it was. To start a new one, which sends every row, choose another " + newJob
	case errors.Is(err, batch.ErrItemChanged):
		return "Restore the row and the flags that shape it, or give it a new id to send it as a new one. If this is a new file, choose another " + newJob + ".\n" +
			"If the row was not applied, say so with evenpace resolve; an unknown row can also go again with --resend"
	}
	return ""
}
