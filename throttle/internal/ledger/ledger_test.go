package ledger

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fixture(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func mustDecode(t *testing.T, data []byte) *Ledger {
	l, err := Decode(data)
	require.NoError(t, err)
	require.NotNil(t, l)
	return l
}

func mustEncode(t *testing.T, l *Ledger) []byte {
	data, err := l.Encode()
	require.NoError(t, err)
	return data
}

// flatten lists the values in a JSON text, each with its path.
func flatten(t *testing.T, text json.RawMessage) (values []string) {
	var fields map[string]json.RawMessage
	var elements []json.RawMessage
	switch text[0] {
	case '{':
		require.NoError(t, json.Unmarshal(text, &fields))
	case '[':
		require.NoError(t, json.Unmarshal(text, &elements))
		fields = map[string]json.RawMessage{}
		for i, element := range elements {
			fields[strconv.Itoa(i)] = element
		}
	default:
		return []string{string(text)}
	}
	for name, field := range fields {
		for _, value := range flatten(t, field) {
			values = append(values, name+"."+value)
		}
	}
	return values
}

// A fixture has one state a line, as a release wrote it, and must never be
// edited. Between them, the states of format 2 set every field.
func TestFormat2OpensWhole(t *testing.T) {
	for state := range bytes.Lines(fixture(t, "ledger-v2.jsonl")) {
		assert.Subset(t, flatten(t, mustEncode(t, mustDecode(t, state))), flatten(t, state))
	}
}

func TestNewerFormatIsAnError(t *testing.T) {
	_, err := Decode([]byte(`{"Version":3,"Limits":"of another shape"}`))
	assert.ErrorContains(t, err, "format 3")
}

func TestDamagedStateIsNothing(t *testing.T) {
	const tokens = `{"At":1,"Rate":1,"Depth":1,"Level":1}`
	for _, state := range []string{
		"", "garbage", `{"Version":1}`, `{"Version":1,"Members":{},"Limits":[]}`,
		`{"Version":1,"Members":{},"Limits":{"Ramp":{}}}`,
		`{"Version":1,"Members":{},"Limits":{"Known":{}}}`,
		`{"Version":2,"Members":{},"Limits":{"Ramp":{}}}`,
		`{"Version":2,"Members":{},"Limits":{"Costs":[null]}}`,
		`{"Version":2,"Members":{},"Limits":{"Quotas":{"List":[{"Balance":` + tokens + `}]}}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[null]}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[{"Balance":` + tokens + `}]}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[{"Balance":` + tokens + `,"Bucket":{}}]}}`,
	} {
		l, err := Decode([]byte(state))
		require.NoError(t, err, state)
		assert.Nil(t, l, state)
	}
}
