package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// singleFlags say which job is meant. To drop the first of two values, as other flags do, could repeat it.
var singleFlags = []string{"url", "out", "journal", "job", "id"}

// watched is a flag's value that remembers what it was given.
type watched struct {
	pflag.Value
	given []string
}

func (w *watched) Set(text string) error {
	w.given = append(w.given, text)
	return w.Value.Set(text)
}

// refuseRepeats fails a command that gets two values for one of singleFlags.
// An error from Set would quote the value, which may hold a password.
func refuseRepeats(cmd *cobra.Command) {
	values := map[string]*watched{}
	for _, name := range singleFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			values[name] = &watched{Value: flag.Value}
			flag.Value = values[name]
		}
	}
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		for _, name := range singleFlags {
			if value := values[name]; value != nil && len(slices.Compact(value.given)) > 1 {
				return fmt.Errorf("--%s is given more than once, with different values; give one", name)
			}
		}
		return nil
	}
}
