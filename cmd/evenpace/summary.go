package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/batch"
)

// tally counts results.
type tally struct {
	rows, pending, done int
	partial, rejected   group
	notSent             group
	// retriable are the unknown rows that the same command would send again.
	retriable, held group
	// absent rows are in the journal only.
	absent, absentUnknown int
}

// group is a count with a few examples.
type group struct {
	size  int
	ids   []string
	cause string
}

func (g *group) add(result batch.Result) {
	const examples = 3
	if g.size++; g.size <= examples {
		g.ids = append(g.ids, fmt.Sprintf("%q (line %d)", result.ID, result.Line))
	} else if g.size == examples+1 {
		g.ids = append(g.ids, "...")
	}
	if g.cause == "" {
		if g.cause = result.Reason; g.cause == "" && result.Status != 0 {
			g.cause = fmt.Sprint(result.Status, " ", http.StatusText(result.Status))
		}
	}
}

func (t *tally) add(result batch.Result) {
	if result.Absent {
		if t.absent++; result.Outcome == batch.Unknown {
			t.absentUnknown++
		}
		return
	}
	if t.rows++; result.Pending {
		t.pending++
	}
	switch {
	case result.Partial:
		t.partial.add(result)
	case result.Outcome == batch.Done:
		t.done++
	case result.Outcome == batch.Rejected:
		t.rejected.add(result)
	case result.Outcome == batch.NotSent:
		t.notSent.add(result)
	case result.Pending:
		t.retriable.add(result)
	default:
		t.held.add(result)
	}
}

func (t *tally) allDone() bool { return t.done == t.rows }

func (t *tally) String() string {
	partial := ""
	if t.partial.size > 0 {
		partial = fmt.Sprintf(" (%d only in part)", t.partial.size)
	}
	return fmt.Sprintf("%s: %d done%s, %d rejected, %d not sent, %d unknown",
		count(t.rows, "row"), t.done+t.partial.size, partial, t.rejected.size, t.notSent.size, t.retriable.size+t.held.size)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// summary is what a run says as it ends.
type summary struct {
	tally
	flags   *runFlags
	sent    int
	elapsed time.Duration
	stopped error // why sending ended early
	unsaved error // why the output is not up to date
	// uncounted rows are missing from the tally, because the journal or the input could not be read.
	uncounted int
}

func (s *summary) print(w io.Writer) {
	fmt.Fprintf(w, "%s. This run sent %d in %s.\n", &s.tally, s.sent, roughly(s.elapsed))
	if s.uncounted > 0 {
		fmt.Fprintf(w, "That leaves out %s whose state could not be read.\n", count(s.uncounted, "row"))
	}
	if s.stopped != nil {
		fmt.Fprintf(w, "The run did not finish: %s.\n", strings.ReplaceAll(s.stopped.Error(), "\n", "; "))
	}
	if s.unsaved != nil {
		fmt.Fprintf(w, "%s is incomplete: %v.\nThe journal holds the results. Free some space or mend the cause, then run the same command again.\n",
			s.flags.out, s.unsaved)
	} else {
		fmt.Fprintf(w, "The results are in %s.\n", s.flags.out)
	}
	retry := "Run the same command again, which resends them safely."
	if s.flags.resendUnknown || len(s.flags.resendIDs) > 0 {
		retry = "The same command would resend them again, and may apply them twice."
	}
	resume := "Run the same command again to send them."
	if errors.Is(s.stopped, batch.ErrStopped) {
		resume = "Check the URL, the credentials and the server. " + resume
	}
	s.notSent.advise(w, "Not sent", resume)
	s.retriable.advise(w, "Unknown", retry)
	s.held.advise(w, "Unknown", "They may have been applied, so a rerun leaves them alone. Look them up at the provider,\n"+
		"  then add --resend ID for each one that was not applied, or --resend-unknown for all.")
	s.rejected.advise(w, "Rejected", "Read their bodies in the results, mend those rows and run the same command again.\n"+
		"  To send them unchanged, add --resend-rejected.")
	s.partial.advise(w, "Done in part", "They are never resent. Read their bodies in the results, and send what failed as new rows.")
	if s.absent > 0 {
		fmt.Fprintf(w, "\nNo longer in the input, but kept at the end of the results: %s, %d unknown.\n", count(s.absent, "row"), s.absentUnknown)
	}
}

func (g *group) advise(w io.Writer, title, advice string) {
	if g.size == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s (%d): %s\n", title, g.size, strings.Join(g.ids, ", "))
	if g.cause != "" {
		fmt.Fprintf(w, "  For example: %s.\n", g.cause)
	}
	fmt.Fprintf(w, "  %s\n", advice)
}

func roughly(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
