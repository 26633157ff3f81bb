package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/crc32"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/pack"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/throttle"
)

// rereading is what a job keeps in order to judge stored answers again.
type rereading struct {
	digestOnce sync.Once
	digest     uint32
	// heard is the last pack's answer, which its other members will ask about next.
	heard    hearing
	heardKey string
}

// amendment marks an entry whose state was changed with no request, and has yet to be stored.
type amendment struct{ amended bool }

// rulesDigest stands for the rules of the job's Reader. It is zero if there is none.
func (j *Job) rulesDigest() uint32 {
	if j.config.Reader == nil {
		return 0
	}
	j.digestOnce.Do(func() { j.digest = max(1, crc32.ChecksumIEEE([]byte(j.config.Reader.Rules()))) })
	return j.digest
}

// longAgo dates a doubt whose attempt has no recorded time, so that no key is trusted to cover it.
var longAgo = time.Unix(1, 0).UTC()

// reread judges an item's stored answer by the job's rules, if they are new or
// it is in doubt, and takes any new picks. hold says that the item must not be sent.
func (j *Job) reread(e *entry) (hold bool, _ error) {
	e.state.Doubtful = e.state.Doubtful || e.state.partial()
	if s := &e.state; s.Status == 0 || s.Held || e.sent || e.changed() || !s.Doubtful && (j.config.Reader == nil || rulesIn(s.Evidence) == j.rulesDigest()) {
		return false, nil
	}
	before, rules, kept := e.state.Record, j.rulesDigest(), groundsIn(e.state.Evidence)
	h, whole, err := j.hearStored(e, kept)
	if !whole {
		return false, err
	}
	m := masker{request: &http.Request{URL: j.target, Header: j.config.Header}, secrets: j.config.Secrets, target: j.target}
	if !before.Resolved {
		j.rejudge(e, h, &kept, m)
	}
	now, newRules := &e.state.Record, kept.Rules != rules
	now.Picks, _ = h.picksFor(before.Pack.Index, max(1, before.Pack.Size), before.Picks, m)
	ruledOn := newRules && now.Outcome == journal.Unknown && h.said.Kind != verdict.Undecided
	samePicks := maps.EqualFunc(now.Picks, before.Picks, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
	if now.Evidence = before.Evidence; ruledOn || now.Outcome != before.Outcome || now.Doubtful != before.Doubtful || !samePicks {
		kept.Rules = rules
		now.Evidence, e.amended = kept.encode(), true
	}
	return ruledOn && (before.Outcome == journal.Done || j.config.Resend == nil || !j.config.Resend(e.result())), nil
}

// rejudge moves an item on, where the user's rules say something of its stored answer.
func (j *Job) rejudge(e *entry, h *hearing, kept *grounds, m masker) {
	s, said := &e.state, h.said.Kind
	switch doubted := s.Outcome == journal.Unknown && s.Doubtful && !kept.WasDone; {
	case doubted && (said != verdict.Undecided || h.said.Named || h.Verdict.Decided || h.Setback != pack.NoSetback):
		happened := h.rest(m)
		if part, named := h.Named[s.Pack.Index]; named {
			happened = h.named(part, m)
		} else if happened.body, happened.truncated = s.Body, s.Truncated; happened.kind == accepted && s.Truncated {
			happened.body, happened.truncated = nil, false
		}
		s.earlier = kept.Earlier
		*s = next(*s, j.withProofs(happened, e))
	case doubted, !isSuccess(s.Status), said == verdict.Undecided:
	case said == verdict.Answered && (s.partial() || kept.WasDone || s.Outcome == journal.Rejected && s.Pack.Size == 0):
		*s, kept.WasDone = next(*s, event{kind: accepted, status: s.Status, body: s.Body}), false
	case said != verdict.Answered && s.Outcome == journal.Done:
		// Never rejected or not sent, or one wrong expression would have the job applied twice.
		ruling := verdict.Ruling{Reason: cmp.Or(h.said.Reason, "the job's rules deny its answer"), Quote: h.Body, Doubt: verdict.WhatSucceeds}
		happened := eventOf(ruling, s.Status, s.Body, m)
		s.Doubted, kept.WasDone = longAgo, true
		*s = next(*s, happened)
	}
}

// hearStored judges the answer that an item's record keeps, or points to, if all of it is there.
func (j *Job) hearStored(e *entry, kept grounds) (_ *hearing, whole bool, _ error) {
	record := e.state.Record
	elements := record.Pack.Size
	switch {
	case kept.Holder != "" && j.heardKey == record.Key:
		return &j.heard, true, nil
	case kept.Holder != "":
		holder, found, err := j.recordOf(kept.Holder)
		if !found || holder.Key != record.Key || holder.Status != record.Status {
			return nil, false, err
		}
		record, kept = holder, groundsIn(holder.Evidence)
	case elements > 0 && (record.Outcome != journal.Done && !kept.WasDone || len(record.Body) == 0 && len(record.Evidence) == 0):
		// Its body is its own error, or was left with another member.
		return nil, false, nil
	}
	a := &verdict.Answer{Status: record.Status, Header: kept.Header, Body: record.Body}
	if kept.Body != nil {
		a.Body = kept.Body
	} else if record.Truncated || kept.Holder != "" && len(record.Body) == 0 && kept.Header == nil {
		// It was too long to keep whole.
		return nil, false, nil
	}
	a.Read, a.Packed, a.Verdict = verdict.IsRead(e.Method), elements > 0, j.judgeStored(a)
	h := j.hear(a, elements, func() []string { return kept.IDs })
	if kept.Holder != "" {
		j.heard, j.heardKey = h, record.Key
	}
	return &h, true, nil
}

// judgeStored asks the client's judge about a doubted success.
func (j *Job) judgeStored(a *verdict.Answer) verdict.Verdict {
	judged := throttle.Undecided
	if judge := j.paced.(clientOptions).Judge(); judge != nil && a.Header != nil && isSuccess(a.Status) {
		judged = judge(a.Status, a.Header, a.Body[:min(len(a.Body), verdict.MaxPeek)])
	}
	kind := cmp.Or(kinds[judged], verdict.Answered)
	return verdict.Verdict{Kind: kind, Decided: judged != throttle.Undecided, Unprocessed: kind != verdict.Answered && kind != verdict.Failed}
}
