package retry

import (
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/chance"
)

const (
	defaultAttempts = 4
	// overloadAttempts take about a minute: time for the pacer to find what an
	// overloaded server can take, and still an end for a call that always fails.
	overloadAttempts = 10
	// stillServing is how long before an attempt left an answer shows that its
	// server is overloaded and not down. It is short, since it waives the budget.
	stillServing = 3 * time.Second
	// shutWindow is how long a limiter that refuses with 503s may answer nobody.
	shutWindow = 10 * time.Second

	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 20 * time.Second
	// longestSpread bounds the jitter that is added in proportion to Retry-After.
	longestSpread = 3 * time.Second
)

// choosePause returns the time until the next attempt, or zero if there must be none.
func (e *exchange) choosePause() time.Duration {
	ctx, v := e.req.Context(), e.state.Verdict
	harmless := e.repeatable() || e.outcome == NotSent || v.Unprocessed || e.config.KeysHonored && e.state.Key != ""
	if e.config.Disabled || ctx.Value(disabledKey{}) != nil || e.body.flaw() != nil || !harmless || ctx.Err() != nil {
		return 0
	}
	if e.setback == nil {
		e.setback = &setback{schedule: backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstBackoff), backoff.WithMultiplier(2),
			backoff.WithMaxInterval(longestBackoff), backoff.WithMaxElapsedTime(0), backoff.WithRandomizationFactor(0))}
		// A signature expires however the time is spent.
		e.state.Patient = e.state.AdmitBy.IsZero()
		if giveUpAt := time.Now().Add(e.config.WaitLimit); e.state.AdmitBy.IsZero() || giveUpAt.Before(e.state.AdmitBy) {
			e.state.AdmitBy = giveUpAt
		}
	}
	turnedAway := e.outcome == Refused || e.outcome == NotProcessed
	if !turnedAway && !e.mayFailAgain() {
		return 0
	}
	left := time.Until(e.state.AdmitBy)
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline)-e.state.AnswerTime)
	}

	// Jitter is only added to the server's wait, so that no retry is early.
	step := e.schedule.NextBackOff()
	pause := max(v.Wait+chance.UpTo(min(v.Wait/10, longestSpread)), step/2+chance.UpTo(step))
	if pause >= left {
		if v.Wait >= left || 2*v.Wait < pause {
			return 0
		}
		pause = v.Wait + chance.UpTo((left-v.Wait)/2)
	}
	if !turnedAway && e.suggestsOutage() && !e.budget.draw() {
		return 0
	}
	return pause
}

// repeatable says that the call does no harm if it is applied twice.
func (e *exchange) repeatable() bool {
	return !e.write || e.config.RepeatableWrites || call.IsRepeatable(e.req.Context())
}

// mayFailAgain counts a failure, and says whether the call has attempts left.
func (e *exchange) mayFailAgain() bool {
	if e.failures++; e.failures == 1 {
		e.firstFailed = e.budget.now()
	}
	if e.overloaded() && e.budget.answeredSince(min(e.firstFailed, e.leftAt()-shutWindow)) {
		return e.failures < e.overloadAttempts
	}
	return e.failures < e.config.MaxAttempts
}

// leftAt is when the attempt left the queue, on the budget's clock.
func (e *exchange) leftAt() time.Duration { return e.started + e.state.Waited }

// overloaded says whether the attempt failed as calls do when a server has too many.
func (e *exchange) overloaded() bool {
	return e.state.Verdict.Overloaded || e.outcome == Unknown && call.IsTimeout(e.err)
}

// suggestsOutage is false of a server that only recycles a connection, or that
// sheds some calls while it answers others.
func (e *exchange) suggestsOutage() bool {
	if e.overloaded() {
		return !e.budget.answeredSince(e.leftAt() - stillServing)
	}
	return e.err == nil || !turnedBack(e.err)
}

// isPermanent recognises the network errors that waiting does not cure.
func isPermanent(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)
}
