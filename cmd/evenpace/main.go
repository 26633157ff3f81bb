// Command evenpace sends a file of requests to a rate-limited API, as fast as
// the API allows, and resumes safely after any interruption.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
)

const (
	exitDone        = 0
	exitUnfinished  = 1
	exitBadCall     = 2
	exitInterrupted = 130
)

// errUnfinished follows a summary that has already said what is wrong.
var errUnfinished = errors.New("some items are not done")

func main() {
	ctx, drain := context.WithCancelCause(context.Background())
	drainOnSignals(drain)
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, drainOnBrokenPipe(os.Stdout, drain), drainOnBrokenPipe(os.Stderr, drain)))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "evenpace",
		Short: "Send a file of requests to a rate-limited API, and resume safely after a crash",
		Example: `  evenpace sandbox --profile noryo &
  evenpace run payments.csv --id reference --profile noryo --out results.jsonl \
      --url http://127.0.0.1:8787/payments -H 'Authorization: Bearer sandbox'`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(), newStatusCommand(), newResolveCommand(), newJobsCommand(), newProxyCommand(), newSandboxCommand())
	for _, cmd := range root.Commands() {
		refuseRepeats(cmd)
	}
	help.Install(root)
	return root
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitDone
	case errors.Is(err, errUnfinished):
		return exitUnfinished
	default:
		fmt.Fprintln(plain.Writer(stderr), "evenpace:", err)
		return exitBadCall
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
