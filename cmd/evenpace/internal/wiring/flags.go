// Package wiring builds the paced client from the flags that "evenpace run" and
// "evenpace proxy" share.
package wiring

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/credentials"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
)

// Flags are the pacing, retry, credential and sharing flags.
type Flags struct {
	Profile string
	// AttemptTimeout is zero unless it is given.
	AttemptTimeout time.Duration
	TokenURL       string

	rate, maxRate   string
	refusalStatuses []int
	waitLimit       time.Duration

	keyHeader        string
	keysHonored      bool
	repeatableWrites bool

	tokenScopes, tokenParams, tokenHeaders []string

	share, redis string

	// given says whether a flag was on the command line.
	given func(name string) bool
}

// Register adds the flags to cmd, in groups for its help.
func (f *Flags) Register(cmd *cobra.Command) {
	f.given = cmd.Flags().Changed
	help.Group(cmd, "Pacing", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Profile, "profile", "", "the API's `name`, kard or noryo; without one the limit is learnt")
		flags.StringVar(&f.rate, "rate", "", "the API's limit, if you know it: a `rate` such as 5/s, 100/10s or 1000/d")
		flags.StringVar(&f.maxRate, "max-rate", "", "never go faster than this `rate`")
		flags.IntSliceVar(&f.refusalStatuses, "refusal-status", nil, "a `status` that, like 429, means \"too fast, and not processed\"; may be repeated")
	})
	help.Group(cmd, "Retries", func(flags *pflag.FlagSet) {
		flags.DurationVar(&f.AttemptTimeout, "attempt-timeout", 0, "how long one request may take once it has left (default 1m; in the proxy, as long as its caller waits)")
		flags.DurationVar(&f.waitLimit, "wait-limit", 0, "how long to keep trying a request after its first refusal or failure (default 15m)")
		flags.BoolVar(&f.keysHonored, "keys-honored", false, "declare that the API honours idempotency keys")
		flags.BoolVar(&f.repeatableWrites, "repeatable-writes", false, "declare that a write does no harm if it is applied twice")
		flags.StringVar(&f.keyHeader, "key-header", "", "the `header` for the idempotency key (default Idempotency-Key)")
	})
	help.Group(cmd, "OAuth2", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.TokenURL, "token-url", "", "get tokens at this `URL`, with $"+credentials.ClientIDVariable+" and $"+credentials.ClientSecretVariable)
		flags.StringArrayVar(&f.tokenScopes, "token-scope", nil, "a `scope` to ask for; may be repeated")
		flags.StringArrayVar(&f.tokenParams, "token-param", nil, "add `name=value` to the token request; may be repeated")
		flags.StringArrayVar(&f.tokenHeaders, "token-header", nil, "add a header, as `'Name: value'`, to the token request; may be repeated")
	})
	help.Group(cmd, "Sharing the limit with other processes", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.share, "share", "", "share with this machine's processes through this `folder`, which also remembers the limit")
		flags.StringVar(&f.redis, "redis", "", "share through the Redis at this `URL`")
	})
}

// Validate finds the flags that are wrong in themselves.
func (f *Flags) Validate() error {
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.given("key-header") && !httpguts.ValidHeaderFieldName(f.keyHeader), "--key-header must be a header's name"},
		{f.given("attempt-timeout") && f.AttemptTimeout <= 0, "--attempt-timeout must be positive"},
		{f.given("wait-limit") && f.waitLimit <= 0, "--wait-limit must be positive"},
		{f.given("share") && f.share == "", "--share needs the name of a folder"},
		{f.given("share") && f.given("redis"), "give --share or --redis, not both"},
		{len(f.tokenScopes) > 0 && f.TokenURL == "", "--token-scope needs --token-url"},
		{len(f.tokenParams)+len(f.tokenHeaders) > 0 && f.TokenURL == "", "--token-param and --token-header need --token-url"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	_, err := f.options()
	return err
}

func (f *Flags) options() (options []client.Option, err error) {
	if f.given("profile") {
		profile, known := profiles[strings.ToLower(f.Profile)]
		if !known {
			return nil, fmt.Errorf("--profile must be kard or noryo, not %q", f.Profile)
		}
		options = append(options, profile())
	}
	if f.given("rate") {
		perSecond, err := parseRate(f.rate)
		if err != nil {
			return nil, fmt.Errorf("--rate %w", err)
		}
		options = append(options, client.WithRate(perSecond, 1))
	}
	if f.given("max-rate") {
		perSecond, err := parseRate(f.maxRate)
		if err != nil {
			return nil, fmt.Errorf("--max-rate %w", err)
		}
		options = append(options, client.WithMaxRate(perSecond))
	}
	for _, status := range f.refusalStatuses {
		if status < 400 || status > 599 {
			return nil, errors.New("--refusal-status must be from 400 to 599")
		}
		options = append(options, client.WithRefusalStatus(status))
	}
	if f.waitLimit > 0 {
		options = append(options, client.WithWaitLimit(f.waitLimit))
	}
	if f.keysHonored {
		options = append(options, client.WithKeysHonored())
	}
	if f.repeatableWrites {
		options = append(options, client.WithRepeatableWrites())
	}
	if f.keyHeader != "" {
		options = append(options, client.WithKeyHeader(f.keyHeader))
	}
	return options, nil
}

var profiles = map[string]func() client.Option{"kard": client.Kard, "noryo": client.Noryo}
