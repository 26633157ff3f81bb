package jq

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"

	"github.com/itchyny/gojq"

	"github.com/evenpace-go/evenpace/batch"
)

// maxFailures is several for each element of the largest pack.
const maxFailures = 200_000

var errShape = errors.New("each output must be an object with id or index, and perhaps error")

// Failures compiles --pack-failed into batch.Pack.Failures. The expression gives
// one {id, index, error} for each element that failed, where index counts from 0.
func Failures(text string) (func(status int, body []byte) ([]batch.Failure, error), error) {
	compiled, err := compile("--pack-failed", text, timeLimit)
	if err != nil {
		return nil, err
	}
	return func(status int, body []byte) (failures []batch.Failure, _ error) {
		if len(bytes.TrimSpace(body)) == 0 && status != http.StatusMultiStatus {
			return nil, nil
		}
		parsed, err := parse(body)
		if err != nil {
			return nil, err
		}
		err = compiled.run(parsed, status, func(output value) (bool, error) {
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
	}, nil
}

func failureOf(fields map[string]value) batch.Failure {
	failure := batch.Failure{ID: textOf(fields["id"]), Error: encode(fields)}
	if said := fields["error"]; said != nil {
		failure.Error = encode(said)
	}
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
