package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
)

func TestEveryCommandsHelpFitsATerminal(t *testing.T) {
	calls := [][]string{{"--help"}}
	for _, cmd := range newRootCommand().Commands() {
		calls = append(calls, []string{cmd.Name(), "--help"})
	}
	for _, args := range calls {
		var printed transcript
		assert.Equal(t, exitDone, execute(t.Context(), args, nil, &printed, &printed))
		for line := range strings.SplitSeq(printed.String(), "\n") {
			assert.LessOrEqual(t, utf8.RuneCountInString(line), help.Width, "%s: %s", args, line)
		}
		_, ungrouped, _ := strings.Cut(printed.String(), "\nFlags:\n")
		assert.Less(t, strings.Count(ungrouped, "  --"), 10, "%s: a long list of flags needs groups", args)
	}
}
