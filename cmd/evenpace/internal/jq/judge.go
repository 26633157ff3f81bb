package jq

import (
	"bytes"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

// Conditions are the expressions of --refused-if, --failed-if and --rejected-if. Any may be empty.
type Conditions struct{ Refused, Failed, Rejected string }

// Judge applies Conditions. The first that holds, in that order, gives the verdict.
type Judge struct {
	// retried are the conditions that call for another attempt, and all includes the rest.
	retried, all []condition
}

type condition struct {
	*expression
	verdict throttle.Verdict
}

// NewJudge returns nil if there are no conditions.
func NewJudge(c Conditions) (*Judge, error) { return newJudge(c, timeLimit) }

func newJudge(c Conditions, limit time.Duration) (*Judge, error) {
	j := &Judge{}
	for _, flag := range []struct {
		name, text string
		verdict    throttle.Verdict
	}{{"--refused-if", c.Refused, throttle.Refused}, {"--failed-if", c.Failed, throttle.Failed}, {"--rejected-if", c.Rejected, throttle.Hopeless}} {
		compiled, err := compile(flag.name, flag.text, limit)
		if err != nil {
			return nil, err
		}
		if compiled == nil {
			continue
		}
		if j.all = append(j.all, condition{compiled, flag.verdict}); flag.verdict != throttle.Hopeless {
			j.retried = j.all
		}
	}
	if len(j.all) == 0 {
		return nil, nil
	}
	return j, nil
}

// ForClient returns the judge that lets the client slow down and retry, or nil
// if none is needed. It leaves out --rejected-if, since a condition as broad as
// ".ok == false" also holds for a 429 or a 500, which are no rejections.
func (j *Judge) ForClient() throttle.Judge {
	if len(j.retried) == 0 {
		return nil
	}
	return func(status int, _ http.Header, start []byte) throttle.Verdict {
		// What cannot be judged here, such as the start of a long body, Check sees again.
		verdict, _ := judge(j.retried, status, start)
		if verdict == throttle.Failed && status == http.StatusTooManyRequests {
			return throttle.Undecided // it would forget that nothing was done
		}
		return verdict
	}
}

// Check is batch.Config.Check.
func (j *Judge) Check(status int, body []byte) (throttle.Verdict, error) {
	return judge(j.all, status, body)
}

func judge(conditions []condition, status int, body []byte) (throttle.Verdict, error) {
	parsed, err := parse(body)
	if err != nil {
		// No condition holds for plain text. Broken JSON might have met one.
		if text := bytes.TrimSpace(body); len(text) == 0 || text[0] != '{' && text[0] != '[' {
			err = nil
		}
		return throttle.Undecided, err
	}
	for _, c := range conditions {
		holds := false
		err := c.run(parsed, status, func(output value) (bool, error) {
			holds = output != nil && output != false
			return !holds, nil
		})
		if err != nil {
			return throttle.Undecided, err
		}
		if holds {
			return c.verdict, nil
		}
	}
	return throttle.Undecided, nil
}
