package jq

import (
	"errors"
	"strconv"

	"github.com/itchyny/gojq"

	"github.com/evenpace-go/evenpace/batch"
)

// maxFailures is several for each element of the largest pack.
const maxFailures = 200_000

var errShape = errors.New("each output must be an object with id or index, and perhaps status and error")

// failures runs --pack-failed, which gives one {id, index, status, error} for each
// element that failed, where index counts from 0. The result is never nil.
func (e *expression) failures(in input) ([]batch.Failure, error) {
	failures := []batch.Failure{}
	err := e.run(in, func(output value) (bool, error) {
		fields, isObject := output.(map[string]value)
		if !isObject {
			return false, errShape
		}
		if failures = append(failures, failureOf(fields)); len(failures) > maxFailures {
			return false, errors.New("it has too many outputs")
		}
		return true, nil
	})
	return failures, err
}

func failureOf(fields map[string]value) batch.Failure {
	failure := batch.Failure{ID: textOf(fields["id"]), Error: encode(fields)}
	if said := fields["error"]; said != nil {
		failure.Error = encode(said)
	}
	failure.Status, _ = strconv.Atoi(textOf(fields["status"])) // a word such as "failed" is a plain rejection
	if index := fields["index"]; index != nil {
		failure.Position = -1 // fits no element
		if number, err := strconv.ParseUint(textOf(index), 10, 30); err == nil {
			failure.Position = int(number) + 1
		}
	}
	return failure
}

func textOf(v value) string {
	if text, isText := v.(string); isText || v == nil {
		return text
	}
	return string(encode(v))
}

func encode(v value) []byte {
	encoded, _ := gojq.Marshal(v) // it encodes whatever an expression can give
	return encoded
}
