package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Field finds a column or a member, whatever its letter case and stray spaces.
// In JSON, "a.b" also reaches into nested objects.
func (r *Row) Field(name string) (Value, error) {
	if r.table == nil {
		return r.parted().field(name)
	}
	at, err := r.table.find(name)
	if err != nil {
		return Value{}, err
	} else if r.misshapen {
		return Value{}, errors.New("the row does not fit the header")
	}
	return Value{Text: r.cells[at], DecimalComma: r.table.decimalComma}, nil
}

// First returns the field of the first of the names that the row has, and that name's index.
func (r *Row) First(names Names) (value Value, index int, err error) {
	for index = range names {
		if value, err = r.Field(names[index]); !isMissing(err) {
			break
		}
	}
	return value, index, err
}

// object is a JSON object in parts. A map would lose their order, and hide a repeated name.
type object struct {
	index
	members []Member
	nested  map[int]*object
}

// objectOf takes valid JSON, and finds no members in any but an object.
func objectOf(text []byte) *object {
	o := &object{index: index{noun: "field"}}
	if parsed := gjson.ParseBytes(text); parsed.IsObject() {
		for name, value := range parsed.ForEach {
			end := value.Index + len(value.Raw)
			o.members = append(o.members, Member{name.Str, text[value.Index:end:end]})
		}
	}
	return o
}

func (o *object) named() *index {
	if o.names == nil {
		o.names = make([]string, len(o.members))
		for i, member := range o.members {
			o.names[i] = member.Name
		}
	}
	return &o.index
}

func (o *object) field(name string) (Value, error) {
	at, err := o.named().find(name)
	if err == nil {
		return ValueOf(o.members[at].Value), nil
	}
	outer, inner, nested := strings.Cut(name, ".")
	if !nested {
		return Value{}, err
	}
	at, outerErr := o.find(outer)
	if outerErr != nil {
		return Value{}, err
	}
	if o.nested == nil {
		o.nested = map[int]*object{}
	}
	if o.nested[at] == nil {
		o.nested[at] = objectOf(o.members[at].Value)
	}
	return o.nested[at].field(inner)
}

// ValueOf takes valid JSON.
func ValueOf(raw json.RawMessage) Value {
	switch {
	case raw[0] != '"':
		return Value{Text: string(raw), JSON: raw}
	case !slices.Contains(raw, '\\'):
		return Value{Text: string(raw[1 : len(raw)-1]), JSON: raw}
	}
	var text string
	_ = json.Unmarshal(raw, &text)
	return Value{Text: text, JSON: raw}
}

// fewNames are searched faster one by one than a map of them is made.
const fewNames = 32

// index finds a name among a table's columns or an object's members.
type index struct {
	noun  string
	names []string
	// alike holds the places of the names, by their folded spelling.
	alike map[string][]int
}

func fold(name string) string {
	if strings.ContainsFunc(name, func(char rune) bool { return char <= ' ' || char > '~' }) {
		name = strings.ToUpper(strings.Join(strings.Fields(name), " "))
	}
	return strings.ToLower(name)
}

// find prefers the exact name to one that is only spelt alike.
func (x *index) find(name string) (int, error) {
	if len(x.names) <= fewNames {
		if at := slices.Index(x.names, name); at >= 0 && !slices.Contains(x.names[at+1:], name) {
			return at, nil
		}
	}
	if x.alike == nil {
		x.alike = make(map[string][]int, len(x.names))
		for at, own := range x.names {
			folded := fold(own)
			x.alike[folded] = append(x.alike[folded], at)
		}
	}
	places := x.alike[fold(name)]
	if len(places) > 1 {
		if exact := slices.DeleteFunc(slices.Clone(places), func(at int) bool { return x.names[at] != name }); len(exact) > 0 {
			places = exact
		}
	}
	switch len(places) {
	case 0:
		return 0, &missingError{x.noun, name, x.names}
	case 1:
		return places[0], nil
	}
	return 0, fmt.Errorf("more than one %s is named %q", x.noun, name)
}

// first is find for the first of the names that is there.
func (x *index) first(names Names) (at int, err error) {
	for _, name := range names {
		if at, err = x.find(name); !isMissing(err) {
			break
		}
	}
	return at, err
}

// placesOf finds the fields that are there. For "a.b" it settles for "a".
func (x *index) placesOf(fields []Names) (places []int) {
	for _, names := range fields {
		outer, _, _ := strings.Cut(names[0], ".")
		if at, err := x.first(append(slices.Clip(names), outer)); err == nil {
			places = append(places, at)
		}
	}
	return places
}

// missingError is worded only when it is shown, since First passes over most.
type missingError struct {
	noun, name string
	found      []string
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*missingError](err)
	return missing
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
