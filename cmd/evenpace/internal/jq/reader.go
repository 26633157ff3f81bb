package jq

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/throttle"
)

// Reader is a batch.Reader that parses an answer once, for all the expressions.
type Reader struct {
	refused, failed, rejected, done, packFailed *expression
	picks                                       []pick

	packed bool
	rules  string
	needs  needs
}

type pick struct {
	name string
	*expression
}

// Rules implements batch.Reader.
func (r *Reader) Rules() string { return r.rules }

// Read implements batch.Reader.
func (r *Reader) Read(answer batch.Answer) (reading batch.Reading) {
	in, done, err := r.needs.parse(answer.Status, answer.Header, answer.Body)
	defer done()
	if err == nil {
		reading.Picks = r.pickFrom(in, answer.Elements)
		reading.Verdict, reading.Reason, err = r.judge(in)
	}
	if err == nil && answer.Elements > 0 && r.packFailed.sees(in.input) {
		reading.Failures, err = r.packFailed.failures(in.input)
		if err != nil && !in.isJSON {
			reading.Failures, err = nil, nil
		}
	}
	// An expression is written for the API's successes, and may well fail on its errors.
	undecided := reading.Verdict == throttle.Undecided || reading.Verdict == throttle.Answered
	if err != nil && undecided && answer.Status/100 == 2 && r.judges() {
		reading.Verdict, reading.Reason = throttle.Failed, "the answer cannot be judged: "+err.Error()
	}
	return reading
}

func (r *Reader) judges() bool {
	return r.refused != nil || r.failed != nil || r.rejected != nil || r.done != nil || r.packFailed != nil
}

// judge gives the verdict of the first condition that holds.
func (r *Reader) judge(in parsed) (_ throttle.Verdict, reason string, _ error) {
	if verdict, reason, err := r.judgeSetback(in); verdict != throttle.Undecided || err != nil || in.status/100 != 2 {
		// A condition as broad as ".ok == false" also holds for a 429 or a 500, which are no rejections.
		return verdict, reason, err
	}
	if holds, err := in.meets(r.rejected); holds || err != nil {
		return verdictIf(holds, throttle.Hopeless), "the answer meets --rejected-if", err
	}
	if !r.done.sees(in.input) {
		return throttle.Undecided, "", nil
	}
	if holds, err := in.meets(r.done); holds || err != nil {
		return verdictIf(holds, throttle.Answered), "", err
	}
	return throttle.Failed, "the answer is not the success that was described", nil
}

// judgeSetback tries the conditions that call for another attempt.
func (r *Reader) judgeSetback(in parsed) (_ throttle.Verdict, reason string, _ error) {
	// ".ok | not" is true of a gateway's empty 502, and no promise that nothing was done.
	blind := r.refused != nil && in.body == nil && in.status >= http.StatusInternalServerError && !r.refused.uses("$status") && !r.refused.uses("$headers")
	if holds, err := in.meets(r.refused); holds && !blind || err != nil {
		return verdictIf(holds, throttle.Refused), "the answer meets --refused-if", err
	}
	holds, err := in.meets(r.failed)
	// That would forget that a 429 did nothing.
	return verdictIf(holds && in.status != http.StatusTooManyRequests, throttle.Failed), "the answer meets --failed-if", err
}

func verdictIf(holds bool, verdict throttle.Verdict) throttle.Verdict {
	if holds {
		return verdict
	}
	return throttle.Undecided
}

// meets says whether a condition holds. One that asks text or an empty body for a field does not.
func (p parsed) meets(condition *expression) (bool, error) {
	if !condition.sees(p.input) {
		return false, nil
	}
	holds, err := condition.holds(p.input)
	if !p.isJSON && !errors.Is(err, errSlow) {
		err = nil
	}
	return holds, err
}

// ForClient returns the judge that lets the client slow down and retry, or nil if none is needed.
func (r *Reader) ForClient() throttle.Judge {
	if r.refused == nil && r.failed == nil {
		return nil
	}
	// It sees only the start of a body. What it leaves undecided, Read sees whole.
	return func(status int, header http.Header, start []byte) throttle.Verdict {
		in, done, err := r.needs.parse(status, header, start)
		defer done()
		unseen := len(start) == 0 && status < http.StatusBadRequest && status != http.StatusNoContent && header.Get("Content-Length") != "0"
		if err != nil || unseen || in.broken {
			return throttle.Undecided
		}
		verdict, _, _ := r.judgeSetback(in)
		if verdict != throttle.Undecided && r.packed && r.tellsOfParts(in, start) {
			return throttle.Undecided // the client would send all of the pack again
		}
		return verdict
	}
}

func (r *Reader) tellsOfParts(in parsed, body []byte) bool {
	if r.packFailed != nil && in.status/100 == 2 {
		if failures, _ := r.packFailed.failures(in.input); len(failures) > 0 {
			return true
		}
	}
	return provider.ReportIn(body, false, true).Worked
}

// pickFrom gives each pick one value or, where it uses $index, one for each element.
func (r *Reader) pickFrom(in parsed, elements int) map[string][]json.RawMessage {
	if len(r.picks) == 0 {
		return nil
	}
	picks := make(map[string][]json.RawMessage, len(r.picks))
	for _, p := range r.picks {
		if !p.sees(in.input) {
			continue
		}
		values := make([]json.RawMessage, 1)
		if p.uses("$index") {
			values = make([]json.RawMessage, max(1, elements))
		}
		for in.index = range values {
			values[in.index] = p.valueOf(in.input)
		}
		picks[p.name] = values
	}
	return picks
}

// maxOutputs bounds a pick that gives several.
const maxOutputs = 100_000

// valueOf returns the only output, or a list of several. It is nil if there is none, or the expression fails.
func (p pick) valueOf(in input) json.RawMessage {
	var outputs []value
	err := p.run(in, func(output value) (bool, error) {
		outputs = append(outputs, output)
		return len(outputs) <= maxOutputs, nil
	})
	switch {
	case err != nil, len(outputs) == 0, len(outputs) > maxOutputs:
		return nil
	case len(outputs) == 1:
		return encode(outputs[0])
	}
	return encode(outputs)
}
