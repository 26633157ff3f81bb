package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

const ledgerPath = "/_sandbox/ledger"

const sandboxHelp = `Serve an imitation of an API on 127.0.0.1, so that a job can be rehearsed.

It follows the provider's published limits and accepts any path. The noryo one
wants an Authorization header, with any value, and honours idempotency keys; the
kard one ignores them. Both reject a body that holds "invalid":true.

Any path that ends in /token grants OAuth2 tokens, whatever the credentials.
GET ` + ledgerPath + ` lists every write that was applied.`

type sandboxFlags struct {
	profile     string
	port        uint16
	latency     time.Duration
	loseReplies float64
}

func newSandboxCommand() *cobra.Command {
	var f sandboxFlags
	cmd := &cobra.Command{
		Use:   "sandbox --profile kard|noryo",
		Short: "Serve an imitation of an API on loopback",
		Long:  sandboxHelp,
		Example: `  evenpace sandbox --profile noryo
  evenpace sandbox --profile kard --port 9000 --lose-replies 0.05`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serveSandbox(cmd.Context(), f, cmd.OutOrStdout()) },
	}
	cmd.Flags().StringVar(&f.profile, "profile", "", "the `name` of the API to imitate, kard or noryo")
	cmd.Flags().Uint16Var(&f.port, "port", 8787, "the `port` to listen on; 0 picks a free one")
	cmd.Flags().DurationVar(&f.latency, "latency", 50*time.Millisecond, "the mean time to answer")
	cmd.Flags().Float64Var(&f.loseReplies, "lose-replies", 0, "the `share` of requests, from 0 to 1, that are applied but never answered")
	return cmd
}

func (f sandboxFlags) imitation() (*testserver.Server, error) {
	if f.latency < 0 || !(f.loseReplies >= 0 && f.loseReplies <= 1) {
		return nil, errors.New("--latency cannot be negative, and --lose-replies must be from 0 to 1")
	}
	options := testserver.Options{Latency: f.latency, Faults: testserver.Faults{LoseReply: f.loseReplies}, Seed: rand.Uint64()}
	switch strings.ToLower(f.profile) {
	case "kard":
		return testserver.NewKard(testserver.KardLimits{}, options), nil
	case "noryo":
		return testserver.NewNoryo(testserver.NoryoSandbox, options), nil
	}
	return nil, fmt.Errorf("--profile must be kard or noryo, not %q", f.profile)
}

func serveSandbox(ctx context.Context, f sandboxFlags, out io.Writer) error {
	imitation, err := f.imitation()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(f.port))))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet && r.URL.Path == ledgerPath:
			writeLedger(w, imitation.Ledger())
		case strings.HasSuffix(r.URL.Path, "/token") && r.PostFormValue("grant_type") != "":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"sandbox-token","token_type":"Bearer","expires_in":3600}`)
		default:
			imitation.ServeHTTP(w, r)
		}
	})}
	fmt.Fprintf(out, "Imitating %s at http://%s until interrupted.\n", f.profile, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second+2*f.latency)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	stats := imitation.Stats()
	fmt.Fprintf(out, "%s: %d refused, %d applied, %d replayed.\n", count(stats.Requests, "request"), stats.Refused, stats.Applied, stats.Replayed)
	return nil
}

// writeLedger leaves out the account and the query, which may be real credentials.
func writeLedger(w http.ResponseWriter, ledger []testserver.Write) {
	w.Header().Set("Content-Type", "application/jsonl")
	encoder := json.NewEncoder(w)
	for _, write := range ledger {
		path, _, _ := strings.Cut(write.URI, "?")
		_ = encoder.Encode(struct {
			Method string `json:"method"`
			Path   string `json:"path"`
			Key    string `json:"key"`
			Body   string `json:"body"`
		}{write.Method, path, write.Key, write.Body})
	}
}
