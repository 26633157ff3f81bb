package pack

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// This file reads the JSON:API shape, which Kard uses. A request is
// {"data":[element,…]}, and an answer lists its failures as
// {"errors":[{"id":…,"source":{"pointer":"/data/3/…"}},…]}.

var errNoList = errors.New("it holds no whole list of errors")

// Listed returns the failures in an answer of that shape, with an error if there may be others.
func Listed(status int, body []byte) ([]Failure, error) {
	failures, err := decodeErrors(body)
	switch {
	case len(failures) > 0:
		return failures, err
	case status == http.StatusMultiStatus:
		return nil, errNoList // the status says that something failed
	}
	return nil, nil
}

// decodeErrors reads as far as it can, so that an answer cut short still names some.
func decodeErrors(body []byte) (failures []Failure, _ error) {
	in := json.NewDecoder(bytes.NewReader(body))
	skip := func(want json.Delim) bool {
		token, err := in.Token()
		return err == nil && token == want
	}
	if !skip('{') {
		return nil, errNoList
	}
	for in.More() {
		name, err := in.Token()
		if err == nil && name != "errors" {
			if err = in.Decode(new(json.RawMessage)); err == nil {
				continue
			}
		}
		if err != nil || !skip('[') {
			return failures, errNoList
		}
		for in.More() {
			var listed json.RawMessage
			if in.Decode(&listed) != nil {
				return failures, errNoList
			}
			failures = append(failures, failureOf(listed))
		}
		if !skip(']') {
			return failures, errNoList
		}
	}
	if !skip('}') {
		return failures, errNoList
	}
	return failures, nil
}

func failureOf(listed json.RawMessage) Failure {
	var fields struct {
		ID, Status json.RawMessage
		Source     struct{ Pointer string }
	}
	_ = json.Unmarshal(listed, &fields) // a field of another type names nothing
	failure := Failure{ID: idText(fields.ID), Error: listed}
	failure.Status, _ = strconv.Atoi(idText(fields.Status))
	if rest, inData := strings.CutPrefix(strings.TrimPrefix(fields.Source.Pointer, "#"), "/data/"); inData {
		digits, _, _ := strings.Cut(rest, "/")
		if index, err := strconv.ParseUint(digits, 10, 30); err == nil {
			failure.Position = int(index) + 1
		}
	}
	return failure
}
