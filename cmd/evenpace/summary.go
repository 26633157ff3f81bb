package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/progress"
	"github.com/evenpace-go/evenpace/internal/call"
)

// causesShown is how many causes are listed for each outcome.
const causesShown = 5

func counted(t *batch.Tally) string {
	partial := ""
	if t.Partial > 0 {
		partial = fmt.Sprintf(" (%d only in part)", t.Partial)
	}
	return fmt.Sprintf("%s: %d done%s, %d rejected, %d not sent, %d unknown",
		count(t.Items(), "row"), t.Done, partial, t.Rejected, t.NotSent, t.Unknown)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func printEnding(w io.Writer, o *job.Options, end *job.Ending) {
	fmt.Fprintf(w, "%s. This run sent %d in %s.\n", counted(&end.Tally), end.Sent, roughly(end.Elapsed))
	printSpent(w, end.Totals, o.Budgets)
	if end.Uncounted > 0 {
		fmt.Fprintf(w, "That leaves out %s whose state could not be read.\n", count(end.Uncounted, "row"))
	}
	if end.Stopped != nil {
		fmt.Fprintf(w, "The run did not finish: %s.\n", sentence(strings.ReplaceAll(end.Stopped.Error(), "\n", "; ")))
	} else if end.HeldBack != "" {
		fmt.Fprintf(w, "Some rows could not be tried: %s.\n", sentence(end.HeldBack))
	}
	printSaved(w, "results are", o.Out, end.Unsaved)
	if end.ReportKept {
		fmt.Fprintf(w, "%s is left as it was.\n", o.Report)
	} else if o.Report != "" {
		printSaved(w, "report is", o.Report, end.Unreported)
	}
	printCauses(w, &end.Tally, end.First, adviceAfter(o, end))
	if end.Truncated > 0 {
		fmt.Fprintf(w, "\nDone, but with an answer that was cut short or too long to keep whole: %s, marked \"truncated\".\n", count(end.Truncated, "row"))
	}
	if end.AbsentUnknown > 0 {
		fmt.Fprintf(w, "\nNo longer in the input, but counted as unknown until resolved: %s.\n", count(end.AbsentUnknown, "row"))
	}
	if end.Absent > 0 {
		fmt.Fprintf(w, "\nNo longer in the input, but kept at the end of the results: %s.\n", count(end.Absent, "row"))
	}
}

func printSpent(w io.Writer, totals, budgets map[string]float64) {
	if len(budgets) > 0 {
		fmt.Fprintf(w, "Spent in all runs: %s.\n", progress.Spent(totals, budgets))
	}
}

// sentence readies text to have a full stop put after it.
func sentence(text string) string { return strings.TrimSuffix(plain.Line(text), ".") }

func printSaved(w io.Writer, what, path string, failure error) {
	if failure == nil {
		fmt.Fprintf(w, "The %s in %s.\n", what, path)
		return
	}
	fmt.Fprintf(w, "%s is incomplete: %v.\nThe journal holds the results. Free some space or mend the cause, then run the same command again.\n",
		path, failure)
}

// adviceAfter says what to do next about the rows of each outcome.
func adviceAfter(o *job.Options, end *job.Ending) map[batch.Outcome]string {
	resume := "Run the same command again to send them."
	if shut, ok := errors.AsType[call.Shut](end.Stopped); ok {
		resume = fmt.Sprintf("Run the same command again after %s, when the server reopens, or now with a longer --wait-limit.", shut.Reopens.Format(time.RFC3339))
	} else if errors.Is(end.Stopped, batch.ErrBudget) {
		resume = "To send them, run the command again with a larger --budget."
	} else if errors.Is(end.Stopped, batch.ErrStopped) && (o.MaxRejected == 0 || end.Rejected < o.MaxRejected) {
		resume = "Check the URL, the credentials and the server. " + resume
	} else if errors.Is(end.Stopped, batch.ErrStopped) && o.SkipBadRows {
		resume = "To send them, mend the rejected rows or raise --max-rejected, and run the command again."
	}
	some := func(rows int) string {
		if rows == end.Unknown {
			return "them"
		}
		return fmt.Sprint(rows, " of them")
	}
	var unknown []string
	if end.Retriable > 0 && (o.Resend.Unknown || len(o.Resend.IDs) > 0) {
		unknown = append(unknown, fmt.Sprintf("The same command would resend %s again, and may apply them twice.", some(end.Retriable)))
	} else if end.Retriable > 0 {
		unknown = append(unknown, fmt.Sprintf("Run the same command again, which resends %s safely.", some(end.Retriable)))
	}
	if held := end.Unknown - end.Retriable; held > 0 {
		unknown = append(unknown, fmt.Sprintf("A rerun leaves %s alone, since they may have been applied. Get the provider's list of ids, and:\n"+
			"  evenpace resolve %[2]s --found FILE\nOr look each one up, and:\n"+
			"  evenpace status %[2]s --ids unknown\n  evenpace resolve %[2]s --applied FILE --not-applied FILE\n"+
			"Or, at the risk of applying them twice, add --resend ID or --resend-unknown.", some(held), o.Arguments()))
	}
	return map[batch.Outcome]string{
		batch.NotSent:  resume,
		batch.Unknown:  strings.Join(unknown, "\n"),
		batch.Rejected: "Mend those rows and run the same command again. To send them unchanged, add --resend-rejected.",
		batch.Done: "They are not resent. Read their answers in the results, send what is missing as new rows,\n" +
			"and then list them to evenpace resolve --applied.",
	}
}

// printCauses lists, for each outcome but done, its first rows, its main causes and then its advice.
func printCauses(w io.Writer, t *batch.Tally, first map[batch.Outcome][]batch.Result, advice map[batch.Outcome]string) {
	causes := t.Causes()
	for _, group := range []struct {
		title   string
		outcome batch.Outcome
		size    int
	}{{"Not sent", batch.NotSent, t.NotSent}, {"Unknown", batch.Unknown, t.Unknown}, {"Rejected", batch.Rejected, t.Rejected}, {"Done in part", batch.Done, t.Partial}} {
		if group.size == 0 {
			continue
		}
		named := nameRows(first[group.outcome], group.size)
		fmt.Fprintf(w, "\n%s\n", strings.TrimSpace(fmt.Sprintf("%s (%d): %s", group.title, group.size, named)))
		shown, others, untried := 0, 0, group.size
		for _, cause := range causes {
			if cause.Outcome != group.outcome {
				continue
			}
			if untried, shown = untried-cause.Count, shown+1; shown <= causesShown {
				printCause(w, cause, named)
			} else {
				others += cause.Count
			}
		}
		if others > 0 {
			fmt.Fprintf(w, "  %s with other causes\n", count(others, "row"))
		}
		if untried > 0 {
			fmt.Fprintf(w, "  %s not yet tried\n", count(untried, "row"))
		}
		for line := range strings.Lines(advice[group.outcome]) {
			fmt.Fprintf(w, "  %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
}

// printCause names the cause's rows, unless its heading has named the same ones.
func printCause(w io.Writer, cause batch.Cause, heading string) {
	text := cause.Message
	if cause.Status != 0 {
		text = strings.TrimSuffix(strings.TrimSpace(fmt.Sprint(cause.Status, " ", http.StatusText(cause.Status)))+": "+text, ": ")
	}
	fmt.Fprintf(w, "  %s: %s\n", count(cause.Count, "row"), plain.Line(text))
	if named := nameRows(cause.Examples, cause.Count); named != heading {
		fmt.Fprintf(w, "      %s\n", named)
	}
}

// nameRows lists the first rows out of total.
func nameRows(first []batch.Result, total int) string {
	var examples []string
	for _, result := range first {
		example := fmt.Sprintf("%q", result.ID)
		if result.Line > 0 {
			example += fmt.Sprintf(" (line %d)", result.Line)
		}
		examples = append(examples, example)
	}
	if len(first) > 0 && total > len(first) {
		examples = append(examples, "...")
	}
	return strings.Join(examples, ", ")
}

func roughly(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
