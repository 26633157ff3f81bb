package batch

import (
	"encoding/json"
	"net/http"

	"github.com/evenpace-go/evenpace/batch/internal/eventstream"
	"github.com/evenpace-go/evenpace/batch/internal/pack"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/throttle"
)

// hearing is an answer, and all that was made of it.
type hearing struct {
	*verdict.Answer
	pack.Rulings
	// said is the user's word on it.
	said  verdict.Word
	picks map[string][]json.RawMessage
}

var kinds = map[throttle.Verdict]verdict.Kind{
	throttle.Answered: verdict.Answered, throttle.Refused: verdict.Refused, throttle.NotProcessed: verdict.NotProcessed,
	throttle.Hopeless: verdict.Hopeless, throttle.Failed: verdict.Failed,
}

// hear judges an answer by the job's rules. elements is zero unless the request
// was a pack, and ids gives the names of those or of a lone item's own parts.
func (j *Job) hear(a *verdict.Answer, elements int, ids func() []string) hearing {
	reading := j.read(a, elements)
	h := hearing{Answer: a, said: verdict.Word{Kind: kinds[reading.Verdict], Reason: reading.Reason}, picks: reading.Picks}
	if elements == 0 {
		h.Rest = verdict.Judge(a, h.said)
		if a.Status == http.StatusMultiStatus && h.Rest.Doubt != verdict.NoDoubt && h.said.Kind == verdict.Undecided {
			if ruling, understood := pack.JudgeAlone(a, ids()); understood {
				h.Rest = ruling
			}
		}
		return h
	}
	claims := pack.Claims{Word: h.said}
	if p := j.config.Pack; p != nil && pack.MayName(a.Status) {
		claims.Atomic, claims.Failures = p.isAtomic(a.Status), reading.Failures
		if claims.Sought = reading.Failures != nil || p.Failures != nil; claims.Sought && reading.Failures == nil {
			claims.Failures, claims.Err = p.Failures(a.Status, a.Body)
		}
	}
	h.said.Sought, h.said.Named = claims.Sought, len(claims.Failures) > 0
	h.Rulings = pack.Judge(a, claims, elements, ids)
	return h
}

// read asks the user's rules.
func (j *Job) read(a *verdict.Answer, elements int) Reading {
	switch {
	case a.Flaw != "":
	case j.config.Reader != nil:
		return j.config.Reader.Read(Answer{Status: a.Status, Header: a.Header, Body: a.Body, Elements: elements})
	case j.config.Check != nil && isSuccess(a.Status) && !eventstream.Is(a.Header):
		judged, err := j.config.Check(a.Status, a.Body)
		if err != nil {
			return Reading{Verdict: throttle.Failed, Reason: "the answer cannot be judged: " + err.Error()}
		}
		return Reading{Verdict: judged}
	}
	return Reading{}
}

var eventKinds = [...]eventKind{
	verdict.Unknown: unanswered, verdict.Done: accepted, verdict.Incomplete: accepted, verdict.Rejected: turnedDown, verdict.Unprocessed: unprocessed,
}

var advice = [...]string{
	verdict.WhatSucceeds: " (--done-if says what a success is)",
	verdict.WhichFailed:  " (--pack-failed says how to find the failures, and --done-if what a success is)",
	verdict.IsItAtomic:   " (--pack-atomic says that the API applies all of a pack or none)",
}

// eventOf returns a ruling as it may be kept.
func eventOf(ruling verdict.Ruling, status int, body []byte, m masker) event {
	e := event{kind: eventKinds[ruling.Fate], status: status, reason: m.reason(ruling.Reason)}
	e.doubtful = ruling.Doubt != verdict.NoDoubt || ruling.Fate == verdict.Incomplete
	e.body, e.truncated = m.body(body)
	if ruling.Quote != nil {
		// It is masked before it is cut, or the start of a credential could be left.
		quote, _ := m.body(ruling.Quote)
		if message := provider.MessageIn(quote); message != "" {
			e.reason += ": " + message
		}
	}
	e.reason += advice[ruling.Doubt]
	return e
}

// rest returns the event for the items that the answer does not name.
func (h *hearing) rest(m masker) event {
	e := eventOf(h.Rest, h.Status, h.Body, m)
	e.truncated = e.truncated || h.Flaw != ""
	if h.Setback != pack.NoSetback {
		e.kind, e.body, e.truncated = spared, nil, false
	}
	return e
}

// named returns the event for an element that the answer names. Its status stays that of the whole.
func (h *hearing) named(part pack.Part, m masker) event {
	part.Quote, part.Doubt = nil, verdict.NoDoubt
	if part.Fate != verdict.Rejected && part.Reason == "" {
		part.Reason = "the answer to its pack refuses it for now"
		if part.Status != 0 {
			part.Reason = "the answer to its pack gives it the status " + statusLine(part.Status)
		}
	}
	return eventOf(part.Ruling, h.Status, part.Body, m)
}
