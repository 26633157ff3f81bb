package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Row is one record of the input.
type Row struct {
	Line int

	json    []byte
	members []Member

	table *table
	cells []string
}

// Value is a field of a row.
type Value struct {
	// Text is a cell, the contents of a JSON string, or any other JSON as written.
	Text string
	// JSON is nil for a cell, which has no type.
	JSON json.RawMessage
	// DecimalComma says that the cell's file may use a point to group thousands.
	DecimalComma bool
}

// Scalar says whether the value can stand in running text.
func (v Value) Scalar() bool { return v.JSON == nil || !bytes.ContainsAny(v.JSON[:1], "{[n") }

var roundedNumber = regexp.MustCompile(`^-?[1-9]([.,][0-9]+)?E\+[0-9]{2}$`)

// Rounded says whether a cell has the form to which spreadsheets shorten a long
// number, losing its digits.
func (v Value) Rounded() bool {
	return v.JSON == nil && strings.Contains(v.Text, "E+") && roundedNumber.MatchString(strings.TrimSpace(v.Text))
}

// Member is one name and value of a JSON object.
type Member struct {
	Name  string
	Value json.RawMessage
}

// JSON returns a JSON row as it was written, and a CSV row as an object of strings.
func (r *Row) JSON() []byte {
	if r.table == nil {
		return r.json
	}
	size := len("{}")
	for i, name := range r.table.names {
		size += len(name) + len(r.cells[i]) + len(`"":"",`)
	}
	object := append(make([]byte, 0, size), '{')
	for i, name := range r.table.names {
		if name == "" {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = AppendString(append(AppendString(object, name), ':'), r.cells[i])
	}
	return append(object, '}')
}

// Columns returns a CSV row's named cells, or the Text of a JSON object's members, in order.
func (r *Row) Columns() (names, cells []string) {
	if r.table == nil {
		for _, member := range r.Members() {
			names, cells = append(names, member.Name), append(cells, ValueOf(member.Value).Text)
		}
		return names, cells
	}
	for i, name := range r.table.names {
		if name != "" {
			names, cells = append(names, name), append(cells, r.cells[i])
		}
	}
	return names, cells
}

// AppendString appends text as a JSON string. The encoding is spelt out here
// because rows are known by these bytes, which no Go release may change.
func AppendString(to []byte, text string) []byte {
	to = append(to, '"')
	for _, b := range []byte(text) {
		switch {
		case b == '"', b == '\\':
			to = append(to, '\\', b)
		case b == '\n':
			to = append(to, `\n`...)
		case b < ' ':
			to = fmt.Appendf(to, `\u%04x`, b)
		default:
			to = append(to, b)
		}
	}
	return append(to, '"')
}

// Members returns the members of a JSON object in order, and nil for any other row.
func (r *Row) Members() []Member {
	if r.members == nil {
		// A copy, since a request may keep a member after the reader has moved on.
		r.members = membersOf(bytes.Clone(r.json))
	}
	return r.members
}
