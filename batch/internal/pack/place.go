package pack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Failure is an answer's word on one element, which it names by ID, by Position, or by both.
type Failure struct {
	ID string
	// Position counts the request's elements from 1. Zero means that it is not given.
	Position int
	// Status is the element's own HTTP status. Zero means a plain rejection.
	Status int
	// Error is what the server said of the element, usually JSON.
	Error []byte

	_ [0]func()
}

// place matches failures to the elements with these ids, by index. strays
// counts those that fit no element, or more than one.
func place(failures []Failure, ids []string) (placed map[int][]Failure, strays int) {
	holders := make(map[string][]int, len(ids))
	for i, id := range ids {
		if id != "" {
			holders[id] = append(holders[id], i)
		}
	}
	placed = map[int][]Failure{}
	for _, failure := range failures {
		index, named := failure.Position-1, holders[failure.ID]
		if failure.Position == 0 && len(named) == 1 {
			index = named[0]
		}
		// An id that no element has may be the error's own, and then the position decides.
		if index < 0 || index >= len(ids) || len(named) > 0 && ids[index] != failure.ID {
			strays++
			continue
		}
		placed[index] = append(placed[index], failure)
	}
	return placed, strays
}

// joinErrors makes one body of what the server said of an element.
func joinErrors(failures []Failure) []byte {
	errors := make([][]byte, len(failures))
	for i, failure := range failures {
		errors[i] = failure.Error
	}
	switch {
	case len(errors) == 1:
		return errors[0]
	case slices.ContainsFunc(errors, func(text []byte) bool { return !json.Valid(text) }):
		return bytes.Join(errors, []byte("\n"))
	}
	return slices.Concat([]byte("["), bytes.Join(errors, []byte(",")), []byte("]"))
}

// ElementID returns the string or number at a dotted path in an element, as text.
func ElementID(element []byte, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(element, &fields) // anything but an object has no fields
		element = fields[name]
	}
	return idText(element)
}

func idText(value json.RawMessage) string {
	var text string
	var number json.Number
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &number) == nil {
		return number.String()
	}
	return text
}

// IDsIn returns the ids of the elements in the body of an item that goes alone, or none if that is unclear.
func IDsIn(body []byte, itemID string) (ids []string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return nil
	}
	element := json.RawMessage(body)
	if data := fields["data"]; data != nil {
		element = data
	} else {
		// Any other list may be of parts, of which only some failed.
		for _, value := range fields {
			if value[0] == '[' {
				return nil
			}
		}
	}
	var elements []json.RawMessage
	if json.Unmarshal(element, &elements) != nil {
		return []string{cmp.Or(ElementID(element, "id"), itemID)}
	}
	for _, element := range elements {
		ids = append(ids, ElementID(element, "id"))
	}
	return ids
}
