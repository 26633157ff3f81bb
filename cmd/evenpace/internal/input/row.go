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
	return v.JSON == nil && roundedNumber.MatchString(strings.TrimSpace(v.Text))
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
	object := []byte{'{'}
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
		r.members = membersOf(r.json)
	}
	return r.members
}

// membersOf takes valid JSON. A map would hide a repeated name.
func membersOf(object []byte) (members []Member) {
	if !bytes.HasPrefix(object, []byte("{")) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token()
	for decoder.More() {
		var member Member
		token, _ := decoder.Token()
		member.Name, _ = token.(string)
		if decoder.Decode(&member.Value) != nil {
			break
		}
		members = append(members, member)
	}
	return members
}

// Field finds a column or a member, whatever its letter case and stray spaces.
// In JSON, "a.b" also reaches into nested objects.
func (r *Row) Field(name string) (Value, error) {
	if r.table == nil {
		return fieldOf(r.Members(), name)
	}
	i, err := r.table.column(name)
	if err != nil {
		return Value{}, err
	}
	return Value{Text: r.cells[i], DecimalComma: r.table.delimiter == ';'}, nil
}

func fieldOf(members []Member, name string) (Value, error) {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Name
	}
	i, err := find(names, name, "field")
	if err == nil {
		return ValueOf(members[i].Value), nil
	}
	if outer, inner, nested := strings.Cut(name, "."); nested {
		if i, outerErr := find(names, outer, "field"); outerErr == nil {
			return fieldOf(membersOf(members[i].Value), inner)
		}
	}
	return Value{}, err
}

// ValueOf takes valid JSON.
func ValueOf(raw json.RawMessage) Value {
	value := Value{JSON: raw}
	if raw[0] != '"' || json.Unmarshal(raw, &value.Text) != nil {
		value.Text = string(raw)
	}
	return value
}

func sameName(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// find prefers the exact name to one that is only spelt alike.
func find(names []string, name, noun string) (int, error) {
	for _, matches := range []func(a, b string) bool{func(a, b string) bool { return a == b }, sameName} {
		found := -1
		for i, candidate := range names {
			if !matches(candidate, name) {
				continue
			}
			if found >= 0 {
				return 0, fmt.Errorf("more than one %s is named %q", noun, name)
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	return 0, fmt.Errorf("there is no %s %q; found %s", noun, name, listOf(names))
}

func listOf(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}
