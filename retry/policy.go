package retry

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/evenpace-go/evenpace/internal/call"
)

const (
	defaultAttempts = 4
	// overloadAttempts take about a minute and a half: time for the pacer to
	// find a limit that is enforced with bare 503s, and still an end for a call
	// that always draws one.
	overloadAttempts = 10

	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// longestSpread bounds the jitter that is added in proportion to Retry-After.
	longestSpread = 3 * time.Second
)

// choosePause returns the time until the next attempt, or zero if there must be none.
func (e *exchange) choosePause() time.Duration {
	ctx, v := e.req.Context(), e.state.Verdict
	harmless := !e.write || e.config.RepeatableWrites || call.IsRepeatable(ctx) || e.outcome == NotSent || v.Unprocessed || e.config.KeysHonored && e.state.Key != ""
	if e.single || e.body.once || !harmless || ctx.Err() != nil {
		return 0
	}
	turnedAway := e.outcome == Refused || e.outcome == NotProcessed
	if !turnedAway && !e.mayFailAgain() {
		return 0
	}
	if e.schedule == nil {
		e.giveUpAt = time.Now().Add(e.config.WaitLimit)
		e.schedule = backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstBackoff), backoff.WithMultiplier(2),
			backoff.WithMaxInterval(longestBackoff), backoff.WithMaxElapsedTime(0))
	}
	left := time.Until(e.giveUpAt)
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}

	// Everything is added on top, so that no jitter can make a retry early.
	extra := e.schedule.NextBackOff() + rand.N(min(v.Wait/10, longestSpread)+1)
	pause := v.Wait + extra
	if pause >= left {
		if v.Wait >= left || v.Wait < extra {
			return 0
		}
		pause = v.Wait + rand.N((left-v.Wait)/2+1)
	}
	if !turnedAway && e.suggestsOutage() && !e.budget.draw() {
		return 0
	}
	e.state.AdmitBy = e.giveUpAt
	return pause
}

// mayFailAgain counts a failure, and says whether the call has attempts left.
func (e *exchange) mayFailAgain() bool {
	lastAnswer := e.budget.lastAnswer()
	if e.failures++; e.failures == 1 {
		e.answerBefore = lastAnswer
	}
	if e.state.Verdict.Overloaded && lastAnswer.After(e.answerBefore) {
		return e.failures < e.overloadAttempts
	}
	return e.failures < e.config.MaxAttempts
}

// suggestsOutage is false of a server that only recycles a connection, or that
// sheds some calls with a bare 503 while it answers others.
func (e *exchange) suggestsOutage() bool {
	if e.err != nil {
		return !turnedBack(e.err)
	}
	return !e.state.Verdict.Overloaded || time.Since(e.budget.lastAnswer()) > stillServing
}

// isPermanent recognises the network errors that waiting does not cure.
func isPermanent(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)
}
