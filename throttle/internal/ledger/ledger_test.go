package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// flatten lists the values in a JSON text by their paths.
func flatten(t *testing.T, path string, value node, into map[string]string) map[string]string {
	var fields map[string]node
	var elements []node
	switch value[0] {
	case '{':
		require.NoError(t, json.Unmarshal(value, &fields))
	case '[':
		require.NoError(t, json.Unmarshal(value, &elements))
	default:
		into[path] = string(bytes.TrimSpace(value))
	}
	for name, field := range fields {
		flatten(t, path+"."+name, field, into)
	}
	for i, element := range elements {
		flatten(t, fmt.Sprintf("%s[%d]", path, i), element, into)
	}
	return into
}

// A fixture has one state a line, as a release wrote it, and must never be
// edited. Between them, the states of an every-field fixture set every field.
func TestReleasedStatesOpenWhole(t *testing.T) {
	files, err := os.ReadDir("testdata")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for state := range bytes.Lines(fixture(t, file.Name())) {
			opened := mustDecode(t, state)
			assert.Nil(t, opened.foreign, "%s has a field that is no longer known", file.Name())
			again := flatten(t, "", mustEncode(t, opened), map[string]string{})
			for path, value := range flatten(t, "", state, map[string]string{}) {
				if strings.HasSuffix(path, ".Level") {
					// Tokens are counted in thousandths.
					was, _ := strconv.ParseFloat(value, 64)
					is, _ := strconv.ParseFloat(again[path], 64)
					assert.InDelta(t, was, is, 0.001, "%s in %s", path, file.Name())
				} else {
					assert.Equal(t, value, again[path], "%s in %s", path, file.Name())
				}
			}
		}
	}
}

func TestNewerFormatIsAnError(t *testing.T) {
	_, err := Decode([]byte(`{"Version":2,"Limits":"of another shape"}`))
	assert.ErrorContains(t, err, "format 2")
}

func TestDamagedStateIsNothing(t *testing.T) {
	const tokens = `{"At":1,"Rate":1,"Depth":1,"Level":1}`
	for _, state := range []string{
		"", "garbage", `{"Version":1}`, `{"Version":1,"Members":{},"Limits":[]}`,
		`{"Version":1,"Members":{},"Limits":{"Ramp":{}}}`,
		`{"Version":1,"Members":{},"Limits":{"Known":{}}}`,
		`{"Version":1,"Members":{},"Limits":{"Learner":{}}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[null]}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[{"Balance":` + tokens + `}]}}`,
		`{"Version":1,"Members":{},"Limits":{"Quotas":[{"Balance":` + tokens + `,"Bucket":{}}]}}`,
	} {
		l, err := Decode([]byte(state))
		require.NoError(t, err, state)
		assert.Nil(t, l, state)
	}
}

func TestUnknownFieldsStayWithWhatHoldsThem(t *testing.T) {
	later := strings.NewReplacer(
		`"Version":1,`, `"Version":1,"Top":{"a":[1,2]},`,
		`"member-one":{`, `"gone":{"u":1,"x":1},"member-one":{"x":12345678901234567890,`,
		`"Ramp":{`, `"Model":{"b":true},"Ramp":{"InRamp":3,`,
		`"Known":{`, `"Known":{"InKnown":4,`,
		`"Name":"noryo",`, `"Name":"noryo","InQuota":5,`,
		`"Window":{`, `"Window":{"InWindow":6,`,
	).Replace(string(fixture(t, "ledger-v1.json")))

	l := mustDecode(t, []byte(later))
	delete(l.Members, "gone")
	l.Clock, l.Limits.Known, l.Limits.Quotas = 7, nil, l.Limits.Quotas[1:]
	l.Limits.Quotas[0].Limit = 8
	written := mustEncode(t, mustDecode(t, mustEncode(t, l)))

	got := flatten(t, "", written, map[string]string{})
	for path, value := range map[string]string{
		".Clock": "7", ".Top.a[1]": "2", ".Members.member-one.x": "12345678901234567890", ".Limits.Model.b": "true",
		".Limits.Ramp.InRamp": "3", ".Limits.Quotas[0].Window.InWindow": "6", ".Limits.Quotas[0].Limit": "8",
	} {
		assert.Equal(t, value, got[path], path)
	}
	for _, removed := range []string{"gone", "Known", "InQuota"} {
		assert.NotContains(t, string(written), removed)
	}
}
