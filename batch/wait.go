package batch

import (
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	waitCheckEvery = 500 * time.Millisecond
	// notableShift is the least change in a wait's end that is worth telling.
	notableShift = time.Second
	// notablePart is the least share of the limit that others must spend for it to be worth telling.
	notablePart = 0.2
)

// Wait is what a running job is waiting for.
type Wait struct {
	// Reason is for people to read, and completes "It is waiting for". It is
	// empty if the job is not running, or has not had to wait.
	Reason string
	// Until is when the wait should end, or zero if that is not known.
	Until time.Time

	_ [0]func()
}

// Wait returns what a Run was last seen waiting for. Any goroutine may call it at any time.
func (j *Job) Wait() Wait {
	if wait := j.wait.Load(); wait != nil {
		return *wait
	}
	return Wait{}
}

// tell lets onlookers know, through the journal, if the wait has changed.
func (r *run) tell(now Wait) {
	last := r.Wait()
	if now.Reason == last.Reason && now.Until.Sub(last.Until).Abs() < notableShift {
		return
	}
	r.wait.Store(&now)
	_, note := r.journal.Head()
	note.Wait, note.Until = now.Reason, now.Until.UTC()
	r.journal.Tell(note)
}

func (r *run) currentWait() Wait {
	if away := r.crew.Away; away != nil {
		return Wait{Reason: "the journal, since " + strings.Join(strings.Fields(away.Error()), " ")}
	} else if len(r.flights) == 0 && (len(r.parking.byID) > 0 || r.othersInFlight()) {
		return Wait{Reason: "the other workers"}
	} else if len(r.flights) == 0 && r.source != nil {
		return Wait{Reason: "more input"}
	}
	var held, retry Wait
	var slowest throttle.State
	queued, inFlight := 0, false
	for _, scope := range r.scopes() {
		if queued += scope.Queued; scope.QueueTime > slowest.QueueTime {
			slowest = scope
		}
		if !scope.HeldUntil.IsZero() && (held.Reason == "" || scope.HeldUntil.After(held.Until)) {
			held = Wait{Reason: holdInWords(scope.HeldBy), Until: scope.HeldUntil}
		}
	}
	for f := range r.flights {
		f.mu.Lock()
		if inFlight = inFlight || f.inFlight; f.retryAt.After(time.Now()) && (retry.Until.IsZero() || f.retryAt.Before(retry.Until)) {
			retry = Wait{Reason: "the next attempt after a refusal or a failure", Until: f.retryAt}
		}
		f.mu.Unlock()
	}
	switch {
	case held.Reason != "":
		return held
	case queued > 0 && retry.Reason != "":
		return Wait{Reason: "its turn under the rate limit, and for refused or failed requests to be tried again"}
	case queued > 0 && slowest.Others >= notablePart:
		return Wait{Reason: "its turn under the rate limit, which others are spending too"}
	case queued > 0:
		return Wait{Reason: "its turn under the rate limit"}
	case retry.Reason != "" && !inFlight:
		return retry
	}
	return Wait{Reason: "the server's answers"}
}

func (r *run) scopes() []throttle.State {
	if pacer, ok := r.paced.(interface{ States() []throttle.State }); ok {
		return pacer.States()
	}
	return nil
}

func holdInWords(cause string) string {
	switch limit.Cause(cause) {
	case limit.ByQuota:
		return "the quota to renew"
	case limit.ByPause:
		return "the end of a pause after a refusal"
	}
	return "its turn under the rate limit (" + cause + ")"
}
