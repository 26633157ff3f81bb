package input

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzMembersAreThoseThatEncodingJSONFinds(f *testing.F) {
	for _, seed := range []string{
		`{}`, "{ \n}", `{"":""}`, `{"a":1,"a":2}`, "{\r\t\"a\" : [ {\"b\":\"]}\"}, [] ] , \"c\" : null }",
		`{"\u00e9\"":"\\","b:,":"\\\"}","c":{"d":{}},"e":-1.5e3}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, object string) {
		var want map[string]json.RawMessage
		if !utf8.ValidString(object) || json.Unmarshal([]byte(object), &want) != nil || object[0] != '{' {
			return
		}
		got := map[string]json.RawMessage{}
		for _, member := range membersOf([]byte(object)) {
			got[member.Name] = member.Value
		}
		require.Equal(t, want, got)
	})
}
