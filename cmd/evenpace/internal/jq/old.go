package jq

import (
	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/throttle"
)

// Conditions is Flags by its old name.
type Conditions = Flags

// NewJudge is Flags.Compile.
func NewJudge(c Conditions) (*Reader, error) { return c.Compile(false) }

// Check is Read as batch.Config.Check.
func (r *Reader) Check(status int, body []byte) (throttle.Verdict, error) {
	return r.Read(batch.Answer{Status: status, Body: body}).Verdict, nil
}

// Failures is Read as batch.Pack.Failures.
func Failures(text string) (func(int, []byte) ([]batch.Failure, error), error) {
	r, err := (&Flags{PackFailed: text}).Compile(true)
	return func(status int, body []byte) ([]batch.Failure, error) {
		return r.Read(batch.Answer{Status: status, Body: body, Elements: 1}).Failures, nil
	}, err
}
