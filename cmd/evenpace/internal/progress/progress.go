// Package progress shows how far a job has come: as a bar on a terminal, and
// otherwise as a line now and then.
package progress

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	redrawEvery = 250 * time.Millisecond
	lineEvery   = 10 * time.Second
	barCells    = 10
	// barColumns is what the bar takes besides its text: the share done, the cells, their frame and a margin.
	barColumns = barCells + 12
)

// Job is what the display asks of the job. Each function is called on the display's own goroutine.
type Job struct {
	// Rows is how many the run will send, and PerRequest how many go in one request.
	Rows, PerRequest int
	// Forecast and Pace are the client's, and count requests.
	Forecast func(requests int) time.Duration
	Pace     func() (perSecond float64, queued int)
	Refused  func() int64
	Wait     func() batch.Wait
	// Scopes are the client's that have calls in progress.
	Scopes func() []throttle.State
	// Spent is the totals against the budgets in words, if there are any.
	Spent func() string
	// OnTick is called several times a second.
	OnTick func()
}

// Display reports from its own goroutine, so that it moves while every row waits.
type Display struct {
	w             io.Writer
	job           Job
	stop, stopped chan struct{}

	mu                     sync.Mutex
	ended, reached, failed int
	terminal               *os.File // nil unless w is one
	bar                    *progressbar.ProgressBar
}

// Start begins to report on w.
func Start(w io.Writer, job Job) *Display {
	d := &Display{w: w, job: job, stop: make(chan struct{}), stopped: make(chan struct{})}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		d.terminal = file
		d.bar = progressbar.NewOptions(job.Rows,
			progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(barCells), progressbar.OptionShowDescriptionAtLineEnd(),
			// The bar's own estimate assumes a steady rate, which a ramp is not.
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	go d.report()
	return d
}

// Add counts a row that has ended.
func (d *Display) Add(result batch.Result) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended++; result.Outcome != batch.Done {
		d.failed++
	}
}

// Reach moves the count on to rows, of which other workers have ended some.
func (d *Display) Reach(rows int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reached = rows
}

// Say prints a line that stays.
func (d *Display) Say(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bar != nil {
		_ = d.bar.Clear()
	}
	fmt.Fprintln(d.w, plain.Line(line))
}

// Finish stops reporting, and wipes the bar.
func (d *Display) Finish() {
	close(d.stop)
	<-d.stopped
	if d.bar != nil {
		_ = d.bar.Clear()
	}
}

func (d *Display) report() {
	defer close(d.stopped)
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	seen, lastLine, announced, wasAway := history{0}, time.Now(), time.Time{}, false
	for {
		select {
		case <-d.stop:
			return
		case <-ticker.C:
		}
		d.job.OnTick()
		wait := d.job.Wait()
		d.mu.Lock()
		seen = seen.with(max(d.ended, d.reached))
		// A long wait is told at once, so that a log shows why it went quiet.
		news := time.Until(wait.Until) > lineEvery && seen.lately() == 0 && time.Now().After(announced)
		news, wasAway = news || isAway(wait) && !wasAway, isAway(wait)
		if d.bar != nil {
			d.draw(d.status(seen, wait))
		} else if news || time.Since(lastLine) >= lineEvery {
			lastLine, announced = time.Now(), wait.Until
			fmt.Fprintln(d.w, d.status(seen, wait))
		}
		d.mu.Unlock()
	}
}

func (d *Display) draw(status string) {
	// A line that wrapped could not be drawn over.
	if width, _, err := term.GetSize(int(d.terminal.Fd())); err == nil && width > 0 {
		text := []rune(status)
		status = string(text[:min(len(text), max(0, width-barColumns))])
	}
	_ = d.bar.Set(min(max(d.ended, d.reached), d.job.Rows))
	d.bar.Describe(status)
}

// isAway says that the journal's database cannot be reached.
func isAway(wait batch.Wait) bool { return strings.HasPrefix(wait.Reason, "the journal") }

func (d *Display) status(seen history, wait batch.Wait) string {
	status := fmt.Sprintf("%d/%d", seen.ended(), d.job.Rows)
	if spent := d.job.Spent(); spent != "" {
		status += ", " + spent
	}
	quiet := seen.lately() == 0
	if isAway(wait) || quiet && time.Until(wait.Until) > 0 {
		return status + ", " + plain.Line(Waiting(wait))
	}
	rate := fmt.Sprintf("%.0f/s", seen.lately())
	if seen.lately() < 1 {
		rate = fmt.Sprintf("%.0f/min", 60*seen.steadily())
	}
	status += fmt.Sprintf(", %s, %d refused, %d failed", rate, d.job.Refused(), d.failed)
	left, known := d.job.timeLeft(seen)
	if known {
		status += ", " + left.Round(time.Second).String() + " left"
	}
	switch hold := d.job.longestHold(); {
	case hold != "":
		return status + ", held by " + hold
	case quiet && wait.Reason != "":
		return status + ", " + Waiting(wait)
	case !known:
		return status + ", starting"
	}
	return status
}

func (j Job) longestHold() string {
	var longest throttle.State
	for _, scope := range j.Scopes() {
		if scope.HeldBy != "" && scope.QueueTime >= longest.QueueTime {
			longest = scope
		}
	}
	return longest.Summary()
}

// Spent puts totals and their budgets in words.
func Spent(totals, budgets map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(budgets)) {
		parts = append(parts, fmt.Sprintf("%s %s of %s", plain.Line(name), number(totals[name]), number(budgets[name])))
	}
	return strings.Join(parts, ", ")
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// Waiting puts a wait in words.
func Waiting(wait batch.Wait) string {
	left := time.Until(wait.Until)
	if left <= 0 {
		return "waiting for " + wait.Reason
	}
	layout := time.TimeOnly
	if left > 12*time.Hour {
		layout = time.DateTime
	}
	return fmt.Sprintf("waiting until %s for %s", wait.Until.Local().Format(layout), wait.Reason)
}
