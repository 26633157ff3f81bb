// Package jq judges responses by the user's jq expressions.
package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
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
	flag     string
	code     *gojq.Code
	limit    time.Duration
	timeouts atomic.Int32
}

// compile returns nil for an empty text.
func compile(flag, text string, limit time.Duration) (*expression, error) {
	if text == "" {
		return nil, nil
	}
	e := &expression{flag: flag, limit: limit}
	query, err := gojq.Parse(text)
	if err == nil {
		e.code, err = gojq.Compile(query, gojq.WithVariables([]string{"$status"}))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid jq expression: %w", flag, err)
	}
	// One that never ends is found before anything is sent. Any other error may be due to the sample.
	if err := e.run(map[string]value{}, 200, func(value) (bool, error) { return true, nil }); errors.Is(err, errSlow) {
		return nil, err
	}
	return e, nil
}

// run passes each output to take, for as long as take asks for more.
func (e *expression) run(input value, status int, take func(value) (more bool, _ error)) error {
	cores <- struct{}{}
	defer func() { <-cores }()
	err := context.DeadlineExceeded
	if e.timeouts.Load() < timeoutsToGiveUp {
		err = e.evaluate(input, status, take)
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

func (e *expression) evaluate(input value, status int, take func(value) (bool, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), e.limit)
	defer cancel()
	for outputs := e.code.RunWithContext(ctx, input, status); ; {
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

var errNotJSON = errors.New("it is not valid JSON")

// parse keeps every digit of a number, since ids are often longer than a float.
func parse(body []byte) (parsed value, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.UseNumber()
	if decoder.Decode(&parsed) != nil {
		return nil, errNotJSON
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errNotJSON
	}
	return parsed, nil
}
