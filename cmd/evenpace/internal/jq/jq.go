// Package jq reads answers by the user's jq expressions.
package jq

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/itchyny/gojq"
)

const (
	// timeLimit bounds one expression on one response. A sound one needs a thousandth of it.
	timeLimit = 2 * time.Second
	// timeoutsToGiveUp in a row show that the expression is at fault, and it is not run again.
	timeoutsToGiveUp = 3
)

// cores keeps expressions from waiting on one another while their time runs.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

var errSlow = errors.New("it takes too long")

// value is JSON as gojq takes it, which has no narrower type.
type value = any

// expression is a compiled flag. It is safe for concurrent use.
type expression struct {
	flag, text string
	query      *gojq.Query
	code       *gojq.Code
	limit      time.Duration
	timeouts   atomic.Int32
}

// input is what an expression sees.
type input struct {
	body, headers value
	status        int
	// index is the place in its pack of the row that a pick is for.
	index int
}

// compile returns nil for an empty text.
func compile(flag, text string, limit time.Duration) (*expression, error) {
	if text == "" {
		return nil, nil
	}
	e, variables := &expression{flag: flag, text: text, limit: limit}, []string{"$status", "$headers", "$index"}
	var err error
	if e.query, err = gojq.Parse(text); err == nil {
		e.code, err = gojq.Compile(e.query, gojq.WithVariables(variables))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid jq expression: %w", flag, err)
	}
	// One that never ends is found before anything is sent. Any other error may be due to the sample.
	sample := input{body: map[string]value{}, headers: map[string]value{}, status: http.StatusOK}
	if err := e.run(sample, func(value) (bool, error) { return true, nil }); errors.Is(err, errSlow) {
		return nil, err
	}
	return e, nil
}

func (e *expression) uses(variable string) bool { return strings.Contains(e.text, variable) }

// sees says whether the expression is given, and has all that it asks for.
func (e *expression) sees(in input) bool {
	return e != nil && (in.headers != nil || !e.uses("$headers"))
}

// holds says whether any output is true.
func (e *expression) holds(in input) (holds bool, _ error) {
	err := e.run(in, func(output value) (bool, error) {
		holds = output != nil && output != false
		return !holds, nil
	})
	return holds, err
}

// run passes each output to take, for as long as take asks for more.
func (e *expression) run(in input, take func(value) (more bool, _ error)) error {
	cores <- struct{}{}
	defer func() { <-cores }()
	err := context.DeadlineExceeded
	if e.timeouts.Load() < timeoutsToGiveUp {
		err = e.evaluate(in, take)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		e.timeouts.Add(1)
		return fmt.Errorf("%s: %w (over %s)", e.flag, errSlow, e.limit)
	}
	if e.timeouts.Store(0); err != nil {
		return fmt.Errorf("%s: %w", e.flag, err)
	}
	return nil
}

func (e *expression) evaluate(in input, take func(value) (bool, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), e.limit)
	defer cancel()
	for outputs := e.code.RunWithContext(ctx, in.body, in.status, in.headers, in.index); ; {
		output, found := outputs.Next()
		if !found {
			return nil
		}
		if err, failed := output.(error); failed {
			return err
		}
		if more, err := take(output); !more || err != nil {
			return err
		}
	}
}
