package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/proxy"
)

const proxyHelp = `Forward calls to one API, as fast as its limit allows. Give any program the
proxy's address in place of the API's, and they all share one queue.

A call waits in the proxy until it is its turn, and refusals are retried there.
The header Evenpace-Priority: urgent, or background, moves it in the queue.

When there is no response to give, the answer is a 5xx with Evenpace-Outcome:
not_sent or unknown. For two minutes, a retry of an unknown write is not sent.

${NAME} in --to, --header and --redis is taken from the environment; use single
quotes.`

const proxyExamples = `  evenpace proxy --to https://api.example.com --listen 127.0.0.1:8080 \
      -H 'Authorization: Bearer ${API_TOKEN}' &
  curl http://127.0.0.1:8080/v1/payments`

func newProxyCommand() *cobra.Command {
	var (
		o                  proxy.Options
		to                 []string
		memoryMiB, diskMiB int32
	)
	cmd := &cobra.Command{
		Use:     "proxy --to URL",
		Short:   "Pace the calls of any program to one API",
		Long:    proxyHelp,
		Example: proxyExamples,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Bounds.Memory, o.Bounds.Disk = int64(memoryMiB)<<20, int64(diskMiB)<<20
			if err := validateProxy(&o, to); err != nil {
				return fmt.Errorf("%w; see evenpace proxy --help", err)
			}
			o.To = to[0]
			return proxy.Run(cmd.Context(), &o, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	help.Group(cmd, "Forwarding", func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&to, "to", nil, "the API's `URL`")
		flags.StringArrayVarP(&o.Headers, "header", "H", nil, "add a header, as `'Name: value'`, to every call; may be repeated")
	})
	help.Group(cmd, "Listening", func(flags *pflag.FlagSet) {
		flags.StringVar(&o.Listen, "listen", "127.0.0.1:8080", "the `address` that callers use")
		flags.StringVar(&o.Admin, "admin", "", "serve /healthz, /snapshot and /metrics at this `address`")
		flags.StringArrayVar(&o.AllowHosts, "allow-host", nil, "a host `name` by which callers know the proxy; may be repeated")
		flags.BoolVar(&o.AllowAnyUser, "allow-any-user", false, "add credentials for every user of this machine, not only for yours")
		flags.BoolVar(&o.AllowRemoteCredentials, "allow-remote-credentials", false, "add credentials even though --listen is not on loopback")
	})
	help.Group(cmd, "The queue", func(flags *pflag.FlagSet) {
		flags.Int64Var(&o.Bounds.Calls, "max-queue", 20_000, "hold at most `N` calls")
		flags.Int32Var(&memoryMiB, "max-queue-memory", 128, "hold at most this many `MiB` of headers and of bodies up to 1 MiB")
		flags.Int32Var(&diskMiB, "max-queue-disk", 2048, "hold at most this many `MiB` of longer bodies, or one of any size")
		flags.DurationVar(&o.Drain, "drain-timeout", 20*time.Second, "how long to go on sending queued calls after SIGTERM")
	})
	o.API.Register(cmd)
	help.Group(cmd, "Retries", func(flags *pflag.FlagSet) {
		flags.BoolVar(&o.NoRetries, "no-retries", false, "send each call once and pass on its refusal, as a signed call needs")
	})
	return cmd
}

func validateProxy(o *proxy.Options, to []string) error {
	switch {
	case len(to) == 0:
		return errors.New("--to is required")
	case len(to) > 1:
		return errors.New("--to is given more than once, but a proxy serves one API; start one for each")
	case o.Bounds.Calls < 1 || o.Bounds.Memory < 1 || o.Bounds.Disk < 1:
		return errors.New("--max-queue, --max-queue-memory and --max-queue-disk must be at least 1")
	case o.Drain < 0:
		return errors.New("--drain-timeout cannot be negative")
	}
	return o.API.Validate()
}
