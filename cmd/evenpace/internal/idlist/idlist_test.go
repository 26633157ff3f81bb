package idlist

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{
		"007\n\nb é\n", "\ufeff007\r\n\r\nb é", "007\r\rb é\r", " 007\t\n \n\u00a0b é \n\n", "\"007\"\n\"\"\n\"b \\u00e9\"\n",
		"007\n\n\ufeffb é\n", "007;;\n;;\n\"b é\",\n", "\xff\xfe0\x000\x007\x00\n\x00\n\x00b\x00 \x00\xe9\x00",
	} {
		entries, err := Read(iotest.OneByteReader(strings.NewReader(saved)))
		require.NoError(t, err)
		assert.Equal(t, []Entry{{"007", 1}, {"b é", 3}}, entries, "%q", saved)
	}
}

func TestWhatIsNotAListNamesItsLine(t *testing.T) {
	for _, saved := range []string{"a\nCaf\xe9\n", "a\nb\x00", "a\n" + strings.Repeat("x", 1<<17)} {
		_, err := Read(strings.NewReader(saved))
		assert.ErrorContains(t, err, "line 2")
	}
}

func TestEveryIDSurvivesTheRoundTrip(t *testing.T) {
	for _, id := range []string{"a", `"a"`, "a\nb", " a", `a\b"`, "\x1b[2J", "a,b", "a,"} {
		line := Format(id)
		assert.NotContains(t, line, "\x1b")
		entries, err := Read(strings.NewReader(line))
		require.NoError(t, err)
		assert.Equal(t, []Entry{{id, 1}}, entries)
	}
}
