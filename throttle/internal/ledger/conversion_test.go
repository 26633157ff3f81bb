package ledger

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// notStored lists the fields that a member sets afresh at each visit.
var notStored = []string{
	"Ledger.foreign",
	"Set.config",
	"Set.handedAt",
	"Quota.set",
	"Published.rule",
	"Published.traffic",
	"Ramp.config",
	"Ramp.flow",
	"Learner.set",
}

// walk calls leaf with each figure under v. It makes what is nil or empty, and
// reports the fields that it cannot reach.
func walk(t *testing.T, path string, v reflect.Value, leaf func(path string, v reflect.Value)) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[limit.Tokens]():
		leaf(path, v)
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		walk(t, path, v.Elem(), leaf)
	case kind == reflect.Slice || kind == reflect.Array:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			walk(t, fmt.Sprintf("%s[%d]", path, i), v.Index(i), leaf)
		}
	case kind == reflect.Map:
		if v.Len() == 0 {
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("key").Convert(v.Type().Key()), reflect.Zero(v.Type().Elem()))
		}
		for _, key := range v.MapKeys() {
			element := reflect.New(v.Type().Elem()).Elem()
			element.Set(v.MapIndex(key))
			walk(t, fmt.Sprintf("%s[%s]", path, key), element, leaf)
			v.SetMapIndex(key, element)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if name := v.Type().Name() + "." + field.Name; !slices.Contains(notStored, name) {
				require.True(t, field.IsExported(), "%s must be exported and stored, or listed in notStored", name)
				walk(t, path+"."+field.Name, value, leaf)
			}
		}
	default:
		leaf(path, v)
	}
}

// filled returns a ledger in which every figure is set, and most differ. A flag
// or a mode has two values only, so the one at the given path takes its other.
func filled(t *testing.T, altered string) *Ledger {
	var l Ledger
	next := 1.0
	walk(t, "", reflect.ValueOf(&l), func(path string, v reflect.Value) {
		next++
		switch {
		case v.Kind() == reflect.Struct:
			v.Set(reflect.ValueOf(limit.NewTokens(limit.Instant(next), next+0.25, next+0.75, next+0.5)))
		case path == altered:
			v.SetZero()
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(path)
		case !v.CanFloat() && v.Type().PkgPath() != "":
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		default:
			v.Set(reflect.ValueOf(next).Convert(v.Type()))
		}
	})
	return &l
}

func figures(t *testing.T, l *Ledger) map[string]string {
	all := map[string]string{}
	walk(t, "", reflect.ValueOf(l), func(path string, v reflect.Value) {
		if tokens, ok := v.Interface().(limit.Tokens); !ok {
			all[path] = fmt.Sprint(v)
		} else if !v.IsZero() {
			all[path] = fmt.Sprint(storeTokens(&tokens))
		}
	})
	return all
}

var record = flag.Bool("record", false, "write the fixture of the coming release")

// A release's fixture is recorded before it is published, and never after. A
// field that is added later needs a fixture with a new name here.
func TestEveryStoredFieldIsInAFixture(t *testing.T) {
	const newest = "ledger-v1-second-release.json"
	full := mustEncode(t, filled(t, "none"))
	if *record {
		require.NoError(t, os.WriteFile(filepath.Join("testdata", newest), full, 0o644))
	}
	recorded := flatten(t, "", fixture(t, newest), map[string]string{})
	for path := range flatten(t, "", full, map[string]string{}) {
		assert.NotEmpty(t, recorded[path], "%s is in no fixture: run this test with -record", path)
	}
}

func TestNoFieldOfAModelIsLost(t *testing.T) {
	cases := []string{"none"}
	walk(t, "", reflect.ValueOf(&Ledger{}), func(path string, v reflect.Value) {
		if v.Kind() == reflect.Bool || v.CanInt() && v.Type().PkgPath() != "" {
			cases = append(cases, path)
		}
	})
	for _, altered := range cases {
		before := filled(t, altered)
		data, err := before.Encode()
		require.NoError(t, err)
		after, err := Decode(data)
		require.NoError(t, err)
		require.NotNil(t, after, "taken for damaged, with %s at zero", altered)
		if !assert.Equal(t, figures(t, before), figures(t, after), "with %s at zero", altered) {
			return
		}
	}
}
