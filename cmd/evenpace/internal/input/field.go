package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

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

// First returns the field of the first of the names that the row has, and that name's index.
func (r *Row) First(names Names) (value Value, index int, err error) {
	for index = range names {
		value, err = r.Field(names[index])
		if _, missing := errors.AsType[*missingError](err); !missing {
			break
		}
	}
	return value, index, err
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
	if raw[0] == '"' {
		return Value{Text: textOf(raw), JSON: raw}
	}
	return Value{Text: string(raw), JSON: raw}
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
	return 0, &missingError{noun, name, names}
}

// missingError is worded only when it is shown, since First passes over most.
type missingError struct {
	noun, name string
	found      []string
}

func (e *missingError) Error() string {
	return fmt.Sprintf("there is no %s %q; found %s", e.noun, e.name, listOf(e.found))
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
