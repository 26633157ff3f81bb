package main

import (
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/sandbox"
)

const sandboxHelp = `Serve an imitation of an API on 127.0.0.1, so that a job can be rehearsed.

It follows the provider's published limits and accepts any path. The noryo one
wants an Authorization header, with any value, and honours idempotency keys; the
kard one ignores them. Both reject a body that holds "invalid":true.

The kard one also has the bulk routes, such as /v2/issuers/ID/transactions.
There an element that holds "invalid":true, or a negative attributes.amount,
fails alone in a 207. One with no id or type fails the whole request with a 400.

Any path that ends in /token grants OAuth2 tokens, whatever the credentials.
GET ` + sandbox.LedgerPath + ` lists every write, or element, that was applied.`

func newSandboxCommand() *cobra.Command {
	var o sandbox.Options
	cmd := &cobra.Command{
		Use:   "sandbox --profile kard|noryo",
		Short: "Serve an imitation of an API on loopback",
		Long:  sandboxHelp,
		Example: `  evenpace sandbox --profile noryo
  evenpace sandbox --profile kard --port 9000 --lose-replies 0.05`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			stats, err := sandbox.Serve(cmd.Context(), o, func(address net.Addr) {
				fmt.Fprintf(out, "Imitating %s at http://%s until interrupted.\n", o.Profile, address)
			})
			if err == nil {
				fmt.Fprintf(out, "%s: %d refused, %d applied, %d replayed.\n", count(stats.Requests, "request"), stats.Refused, stats.Applied, stats.Replayed)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.Profile, "profile", "", "the `name` of the API to imitate, kard or noryo")
	cmd.Flags().Uint16Var(&o.Port, "port", 8787, "the `port` to listen on; 0 picks a free one")
	cmd.Flags().DurationVar(&o.Latency, "latency", 50*time.Millisecond, "the mean time to answer")
	cmd.Flags().Float64Var(&o.LoseReplies, "lose-replies", 0, "the `share` of requests, from 0 to 1, that are applied but never answered")
	return cmd
}
