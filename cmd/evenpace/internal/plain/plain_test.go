package plain

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLineSpellsOutWhatCouldDriveATerminal(t *testing.T) {
	for text, want := range map[string]string{
		"café 東京":    "café 東京",
		"\x1b[2J":    `\x1b[2J`,
		"a\r\n\tb":   `a\r\n\tb`,
		"\u009b2J":   `\u009b2J`,
		"a\u202eb":   `a\u202eb`,
		"bare \x9b.": "bare \uFFFD.",
	} {
		require.Equal(t, want, Line(text))
	}
}

func TestWriterKeepsTheLayoutAndCountsWhatItWasGiven(t *testing.T) {
	const text = "a\tb\r\x1b\n"
	var shown strings.Builder
	written, err := io.WriteString(Writer(&shown), text)
	require.NoError(t, err)
	require.Equal(t, len(text), written)
	require.Equal(t, "a\tb\\r\\x1b\n", shown.String())
}
