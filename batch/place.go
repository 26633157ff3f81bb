package batch

import (
	"bytes"
	"encoding/json"
	"slices"
)

// placement says which elements of a request an answer blames.
type placement struct {
	// errors holds what the server said of each blamed element, by its index.
	errors map[int][][]byte
	// strays counts the failures that fit no element, or more than one.
	strays int
}

// place matches failures to the elements with these ids.
func place(failures []Failure, ids []string) placement {
	holders := make(map[string][]int, len(ids))
	for i, id := range ids {
		if id != "" {
			holders[id] = append(holders[id], i)
		}
	}
	p := placement{errors: map[int][][]byte{}}
	for _, failure := range failures {
		index, named := failure.Position-1, holders[failure.ID]
		if failure.Position == 0 && len(named) == 1 {
			index = named[0]
		}
		// An id that no element has may be the error's own, and then the position decides.
		if index < 0 || index >= len(ids) || len(named) > 0 && ids[index] != failure.ID {
			p.strays++
			continue
		}
		p.errors[index] = append(p.errors[index], failure.Error)
	}
	return p
}

// joinErrors makes one body of what the server said of an element.
func joinErrors(errors [][]byte) []byte {
	switch {
	case len(errors) == 1:
		return errors[0]
	case slices.ContainsFunc(errors, func(text []byte) bool { return !json.Valid(text) }):
		return bytes.Join(errors, []byte("\n"))
	}
	return slices.Concat([]byte("["), bytes.Join(errors, []byte(",")), []byte("]"))
}
