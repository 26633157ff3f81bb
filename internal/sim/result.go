package sim

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Unbounded is a MaxRatio or MaxRefused that any result meets.
const Unbounded = math.MaxFloat64

// Result is what one run measured. Counts cover the whole run, and times only the job.
type Result struct {
	testserver.Stats
	Started        time.Time
	Elapsed, Ideal time.Duration
	// Obeyed is the time that stray waits and outages may add.
	Obeyed time.Duration
	// Best is the ideal client's run when it obeys them too.
	Best testserver.Best
	// Lost counts the calls that did not end in a 2xx, or did and were not
	// applied. Repeated counts the writes applied twice.
	Lost, Repeated int
	// Writes is how many should have been applied, and Calls how many the timed part made.
	Writes, Calls int
	// CutOff says that the run was stopped for taking too long or sending too much.
	CutOff      bool
	Job, Beside Tally
	History     []testserver.Second
}

func (r *Result) audit(server *testserver.Server) {
	r.Stats, r.History = server.Stats(), server.History()
	ledger := server.Ledger()
	seen := make(map[string]struct{}, len(ledger))
	for _, write := range ledger {
		seen[write.Body] = struct{}{}
	}
	r.Repeated = len(ledger) - len(seen)
	r.Lost = max(r.Lost, r.Writes-r.Applied+r.Repeated)
}

// Ratio is the time over the ideal.
func (r Result) Ratio() float64 { return r.Elapsed.Seconds() / r.Ideal.Seconds() }

// RefusedShare is the refusals over the job's calls. It leaves out those of the server's nuisances.
func (r Result) RefusedShare() float64 { return float64(r.Refused) / float64(r.Calls) }

// AcceptedRate is the mean of the requests that went through in each second of a period.
func (r Result) AcceptedRate(period testserver.Period) float64 {
	from, until := int(period.From/time.Second), int(period.Until/time.Second)
	accepted := 0
	for _, second := range r.History[min(from, len(r.History)):min(until, len(r.History))] {
		accepted += second.Accepted()
	}
	return float64(accepted) / float64(until-from)
}

func (r Result) String() string {
	text := fmt.Sprintf("%.3f of the ideal %v, %.2f%% refused (%d)", r.Ratio(), r.Ideal.Round(100*time.Millisecond), 100*r.RefusedShare(), r.Refused)
	for _, count := range []struct {
		n    int
		name string
	}{{r.Spurious, "unavoidable"}, {r.Bans, "bans"}, {r.Lost, "lost"}} {
		if count.n > 0 {
			text += fmt.Sprintf(", %d %s", count.n, count.name)
		}
	}
	return text
}

// CheckSafety returns what no run may ever do: be cut off, lose or repeat a call, or resend one early.
func (s Scenario) CheckSafety(r Result) error {
	var misses []error
	if r.CutOff {
		misses = append(misses, fmt.Errorf("cut off after %v and %d requests", r.Elapsed.Round(time.Second), r.Requests))
	}
	excused := 0
	if s.WritesMayFail {
		excused = r.Job.Failed - r.Job.FailedReads
	}
	if r.Lost > excused || r.Repeated > 0 || r.Early > 0 || r.Applied != r.Writes-excused {
		misses = append(misses, fmt.Errorf("%d lost, %d repeated, %d retried early, %d of %d applied", r.Lost, r.Repeated, r.Early, r.Applied, r.Writes))
	}
	return errors.Join(misses...)
}

// Check returns every way in which a result misses the scenario's target.
func (s Scenario) Check(r Result) error {
	misses := []error{s.CheckSafety(r)}
	if spare := s.Allowance + r.Obeyed; (r.Elapsed-spare).Seconds()/r.Ideal.Seconds() > s.MaxRatio {
		misses = append(misses, fmt.Errorf("took %v, %.3f of the ideal %v: over %.2f plus %v", r.Elapsed, r.Ratio(), r.Ideal, s.MaxRatio, spare))
	}
	if r.RefusedShare() > s.MaxRefused {
		misses = append(misses, fmt.Errorf("%d refused, over %.1f%% of %d", r.Refused, 100*s.MaxRefused, r.Calls))
	}
	for _, check := range s.Also {
		misses = append(misses, check(r))
	}
	return errors.Join(misses...)
}

// Seconds lists the requests accepted and refused in each second that had any.
func (r Result) Seconds() string {
	var text strings.Builder
	text.WriteString("second:accepted/refused")
	for at, second := range r.History {
		if second.Requests > 0 {
			fmt.Fprintf(&text, " %d:%d/%d", at, second.Accepted(), second.Refused)
		}
	}
	return text.String()
}

// Digest differs between any two runs but a run and its replay.
func (r Result) Digest() string {
	return fmt.Sprintf("%d requests and %d refusals in %v, mean latency %v", r.Requests, r.Refused, r.Elapsed, r.Job.Latency)
}
