package help

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsArePrintedByGroupAndWrapped(t *testing.T) {
	var size int
	cmd := &cobra.Command{Use: "pack FILE", Run: func(*cobra.Command, []string) {}}
	Group(cmd, "Sizes", func(flags *pflag.FlagSet) {
		flags.IntVarP(&size, "size", "s", 5, "put `N` rows in a pack, or fewer where that many would be too large")
	})
	Group(cmd, "Output", func(flags *pflag.FlagSet) { flags.Bool("quiet", false, "print nothing") })
	Group(cmd, "Sizes", func(flags *pflag.FlagSet) { flags.String("a-very-long-name-indeed", "", "a `bound`") })
	Install(cmd)

	cmd.SetArgs([]string{"-s", "7"})
	require.NoError(t, cmd.Execute())
	assert.Equal(t, 7, size)

	var printed strings.Builder
	cmd.SetOut(&printed)
	require.NoError(t, cmd.Usage())
	assert.Equal(t, `Usage:
  pack FILE [flags]

Sizes:
  -s, --size N                put N rows in a pack, or fewer where that many
                              would be too large (default 5)
      --a-very-long-name-indeed bound
                              a bound

Output:
      --quiet                 print nothing

Flags:
  -h, --help                  help for pack
`, printed.String())
}
