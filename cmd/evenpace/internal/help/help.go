// Package help prints a command's flags in groups, each with one purpose, in
// lines that fit a terminal.
package help

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Width is the longest line of help.
const Width = 80

const (
	groupAnnotation = "group"
	// usageColumn is where a flag's description starts. A longer name has a line to itself.
	usageColumn = 30
)

// Group adds the flags that define declares to cmd, under a title. Groups are
// printed in the order of their first use, and a title may be used again.
func Group(cmd *cobra.Command, title string, define func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet(title, pflag.ContinueOnError)
	group.SortFlags, cmd.Flags().SortFlags = false, false
	define(group)
	group.VisitAll(func(flag *pflag.Flag) {
		_ = group.SetAnnotation(flag.Name, groupAnnotation, []string{title})
		cmd.Flags().AddFlag(flag)
	})
}

// Install makes root and its subcommands print their flags by group.
func Install(root *cobra.Command) {
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		_, err := fmt.Fprint(cmd.OutOrStderr(), usage(cmd))
		return err
	})
}

func usage(cmd *cobra.Command) string {
	var text strings.Builder
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "Usage:\n  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				text.WriteString(entry("  "+sub.Name(), sub.Short, 14))
			}
		}
	} else {
		fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}
	titles, entries := groupsOf(cmd.Flags())
	for _, title := range titles {
		fmt.Fprintf(&text, "\n%s:\n%s", title, entries[title])
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\nUse \"%s COMMAND --help\" for more about a command.\n", cmd.CommandPath())
	}
	return text.String()
}

func groupsOf(flags *pflag.FlagSet) (titles []string, entries map[string]string) {
	entries = map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		title := cmp.Or(strings.Join(flag.Annotations[groupAnnotation], ""), "Flags")
		if entries[title] == "" {
			titles = append(titles, title)
		}
		entries[title] += describe(flag)
	})
	return titles, entries
}

func describe(flag *pflag.Flag) string {
	name := "      --" + flag.Name
	if flag.Shorthand != "" {
		name = "  -" + flag.Shorthand + ", --" + flag.Name
	}
	argument, description := pflag.UnquoteUsage(flag)
	switch flag.DefValue {
	case "", "0", "0s", "false", "[]":
	default:
		description += " (default " + flag.DefValue + ")"
	}
	return entry(strings.TrimRight(name+" "+argument, " "), description, usageColumn)
}

// entry sets a description beside a name, from a column on, and wraps it at Width.
func entry(name, description string, column int) string {
	var text strings.Builder
	line := name
	if len(line)+2 > column {
		text.WriteString(line + "\n")
		line = ""
	}
	for word := range strings.FieldsSeq(description) {
		if len(line) > column && len(line)+1+len(word) > Width {
			text.WriteString(line + "\n")
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", column-1, line, word)
	}
	return text.String() + line + "\n"
}
