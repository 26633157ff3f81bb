package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// This file keeps the fields that a later release added. A field is unknown if
// it was read, and does not come back when what was read is written unchanged.
// It stays for as long as the object that holds it.

// node is any JSON value, parsed only as deep as it is walked.
type node = json.RawMessage

// keepUnknown returns written, with the unknown fields of read.
func keepUnknown(written, read node) (node, error) {
	var stored storedLedger
	if err := json.Unmarshal(read, &stored); err != nil {
		return nil, err
	}
	known, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return graft(written, read, known)
}

// graft adds to written what read has and known lacks.
func graft(written, read, known node) (node, error) {
	switch {
	case len(read) == 0 || len(known) == 0 || bytes.Equal(read, known) || read[0] != written[0]:
		return written, nil
	case written[0] == '{':
		return graftObject(written, read, known)
	case written[0] == '[':
		return graftList(written, read, known)
	}
	return written, nil
}

func graftObject(written, read, known node) (_ node, err error) {
	var into, from, seen map[string]node
	if err = errors.Join(json.Unmarshal(written, &into), json.Unmarshal(read, &from), json.Unmarshal(known, &seen)); err != nil {
		return nil, err
	}
	for name, value := range from {
		switch {
		case into[name] != nil:
			if into[name], err = graft(into[name], value, seen[name]); err != nil {
				return nil, err
			}
		case seen[name] == nil:
			into[name] = value
		}
	}
	return json.Marshal(into)
}

func graftList(written, read, known node) (_ node, err error) {
	var into, from, seen []node
	if err = errors.Join(json.Unmarshal(written, &into), json.Unmarshal(read, &from), json.Unmarshal(known, &seen)); err != nil {
		return nil, err
	}
	for i, element := range into {
		wanted := identity(element)
		if was := slices.IndexFunc(seen, func(n node) bool { return identity(n) == wanted }); was >= 0 {
			if into[i], err = graft(element, from[was], seen[was]); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(into)
}

// identity follows an element of a list from one write to the next: by its
// name if it has one, as a quota does, and otherwise while it is unchanged.
func identity(element node) string {
	var named struct{ Name *string }
	if json.Unmarshal(element, &named) == nil && named.Name != nil {
		return *named.Name
	}
	return string(element)
}
