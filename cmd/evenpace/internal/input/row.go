package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// Row is one record of the input.
type Row struct {
	Line    int
	options *Options
	written []byte
	// misshapen says that the row is not valid JSON, or does not fit the header.
	misshapen bool
	// dismissed says that the row is not to be reported as a stray.
	dismissed bool

	object *object

	table *table
	cells []string
}

// Written returns the row as the file has it.
func (r *Row) Written() []byte { return r.written }

// Dismiss says that the row has been found at fault, and so needs no second report as a stray.
func (r *Row) Dismiss() { r.dismissed = true }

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
	return v.JSON == nil && strings.IndexByte(v.Text, '+') > 0 && roundedNumber.MatchString(strings.TrimSpace(v.Text))
}

// Member is one name and value of a JSON object.
type Member struct {
	Name  string
	Value json.RawMessage
}

// JSON returns a JSON row as it was written, and a CSV row as an object of strings.
func (r *Row) JSON() []byte {
	if r.table == nil {
		return r.written
	}
	size := len("{}")
	for i, key := range r.table.keys {
		size += len(key) + len(r.cells[i]) + len(`"",`)
	}
	object := append(make([]byte, 0, size), '{')
	for i, name := range r.table.names {
		if name == "" {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = AppendString(append(object, r.table.keys[i]...), r.cells[i])
	}
	return append(object, '}')
}

// Columns returns what a report shows of the row: a CSV row's cells, the Text
// of a JSON object's members, or any other row whole. Credentials are masked.
func (r *Row) Columns() (names, cells []string) {
	var hidden []int
	switch {
	case r.table != nil:
		names, hidden = r.table.names, r.table.hidden
		cells = make([]string, len(names))
		copy(cells, r.cells)
	case r.misshapen || r.written[0] != '{':
		names, cells = []string{"row"}, []string{string(r.written)}
	default:
		names, hidden = r.parted().named().names, r.object.placesOf(r.options.Credentials)
		for _, member := range r.Members() {
			cells = append(cells, ValueOf(member.Value).Text)
		}
	}
	for at := range cells {
		// In a misshapen row the credential may be anywhere.
		if slices.Contains(hidden, at) || r.misshapen && len(r.options.Credentials) > 0 {
			cells[at] = secret.Mask
		}
	}
	return names, cells
}

// AppendString appends text as a JSON string. The encoding is spelt out here
// because rows are known by these bytes, which no Go release may change.
func AppendString(to []byte, text string) []byte {
	to = append(to, '"')
	plainFrom := 0
	for i := range len(text) {
		b := text[i]
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		switch to, plainFrom = append(to, text[plainFrom:i]...), i+1; {
		case b == '\n':
			to = append(to, `\n`...)
		case b < ' ':
			to = fmt.Appendf(to, `\u%04x`, b)
		default:
			to = append(to, '\\', b)
		}
	}
	to = append(to, text[plainFrom:]...)
	return append(to, '"')
}

// Members returns the members of a JSON object in order, and nil for any other row.
func (r *Row) Members() []Member {
	if r.table != nil {
		return nil
	}
	return r.parted().members
}

func (r *Row) parted() *object {
	if r.object == nil && r.misshapen {
		r.object = objectOf(nil)
	} else if r.object == nil {
		// A copy, since a request may keep a member after the reader has moved on.
		r.object = objectOf(bytes.Clone(r.written))
	}
	return r.object
}
