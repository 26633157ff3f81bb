package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/input"
)

// runFlags is the command line of "evenpace run".
type runFlags struct {
	input, out, journal, job string
	url, method, id, body    string
	headers                  []string

	format, encoding, delimiter string
	headerLine                  int
	envelopes, allRows          bool

	profile, keyHeader, redis   string
	rate, maxRate               float64
	concurrency, limit          int
	attemptTimeout, keyLifetime time.Duration
	keysHonored                 bool

	tokenURL string
	scopes   []string

	resendIDs                     []string
	resendRejected, resendUnknown bool
	allowEdits, dryRun            bool

	// given says whether a flag was on the command line.
	given func(name string) bool
}

const runHelp = `Send one request for each row of INPUT, and write one result for each to --out.

INPUT is CSV, JSON Lines or a JSON array; - is standard input. A JSON row is a
body, or an envelope of custom_id, method, url and body. The whole file is checked
before anything is sent. Run the same command again to resume: a row that is done
is never sent twice.

{{field}} in --url, --header and --body takes a value from the row. ${NAME} in
--url, --header and --redis takes one from the environment; use single quotes.

Exit status: 0 if every row is done, 1 if some are not, 2 for a bad call or bad input.`

const runExamples = `  # Each line is a body; the token stays out of the process list
  evenpace run payments.jsonl --url https://api.example.com/payments --id reference \
      -H 'Authorization: Bearer ${API_TOKEN}' --out results.jsonl

  # CSV cells in the path and in a nested body; look before sending
  evenpace run refunds.csv --url 'https://api.example.com/orders/{{order}}/refunds' \
      --body '{"amount":{"cents":{{cents}}},"note":"{{note}}"}' --out results.jsonl --dry-run

  # OAuth2 client credentials, from EVENPACE_CLIENT_ID and EVENPACE_CLIENT_SECRET
  evenpace run users.jsonl --profile kard --url https://api.example.com/v2/issuers/123/users \
      --token-url https://api.example.com/v2/auth/token --out results.jsonl`

func newRunCommand() *cobra.Command {
	f := &runFlags{}
	cmd := &cobra.Command{
		Use:     "run INPUT --url URL --out FILE",
		Short:   "Send a file of requests, or resume doing so",
		Long:    runHelp,
		Example: runExamples,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("run takes one input file, not %d; see evenpace run --help", len(args))
			}
			f.input, f.given = args[0], cmd.Flags().Changed
			if err := f.validate(); err != nil {
				return err
			}
			return runJob(cmd.Context(), f, console{cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.url, "url", "", "the `URL` to send to; for envelopes, the one that their URLs lie under")
	flags.StringVar(&f.out, "out", "", "the `file` of results, in JSON Lines")
	flags.StringVar(&f.profile, "profile", "", "the API's `name`, kard or noryo; without one the limit is learnt")
	flags.StringVar(&f.method, "method", "POST", "the HTTP `method`")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header as `'Name: value'`; may be repeated")
	flags.StringVar(&f.id, "id", "", "the `field` that names each row; without one a row is known by its content")
	flags.StringVar(&f.body, "body", "", "a JSON `template` for the body, or @FILE, or '' for no body")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the first requests and the predicted duration; send nothing")
	flags.IntVar(&f.limit, "limit", 0, "send at most `N` rows in this run; 0 only brings the results up to date")

	flags.BoolVar(&f.resendRejected, "resend-rejected", false, "send rejected rows again even if they have not changed")
	flags.BoolVar(&f.resendUnknown, "resend-unknown", false, "send unknown rows again even if that may apply them twice")
	flags.StringArrayVar(&f.resendIDs, "resend", nil, "send the rejected or unknown row with this `id` again; may be repeated")
	flags.BoolVar(&f.allowEdits, "allow-edits", false, "send new rows even though rows already sent have left the input")
	flags.StringVar(&f.journal, "journal", "", "the journal's `file` (default: --out with .journal added)")
	flags.StringVar(&f.job, "job", "", "the `name` that idempotency keys derive from (default: random, kept in the journal)")
	flags.BoolVar(&f.keysHonored, "keys-honored", false, "declare that the API honours idempotency keys")
	flags.StringVar(&f.keyHeader, "key-header", "", "the `header` for the idempotency key (default Idempotency-Key)")
	flags.DurationVar(&f.keyLifetime, "key-lifetime", 23*time.Hour, "how long the API remembers a key")

	flags.Float64Var(&f.rate, "rate", 0, "the API's limit, if you know it, as `N` requests a second")
	flags.Float64Var(&f.maxRate, "max-rate", 0, "never send more than `N` requests a second")
	flags.IntVar(&f.concurrency, "max-concurrency", 512, "never have more than `N` rows in progress")
	flags.DurationVar(&f.attemptTimeout, "attempt-timeout", time.Minute, "how long one request may take once it has left")
	flags.StringVar(&f.redis, "redis", "", "share the limit with other processes through the Redis at this `URL`")
	flags.StringVar(&f.tokenURL, "token-url", "", "get OAuth2 tokens at this `URL`, with $"+clientIDVariable+" and $"+clientSecretVariable)
	flags.StringArrayVar(&f.scopes, "token-scope", nil, "an OAuth2 `scope` to ask for; may be repeated")

	flags.StringVar(&f.format, "format", "", "the input's `kind`: csv, json or jsonl (default: from its name and content)")
	flags.StringVar(&f.encoding, "encoding", "", "the `encoding` of an input with no byte-order mark, such as windows-1252")
	flags.StringVar(&f.delimiter, "delimiter", "", "the `character` between CSV cells, or tab (default: from the content)")
	flags.IntVar(&f.headerLine, "header-line", 0, "the CSV column names are on line `N` (default: from the content)")
	flags.BoolVar(&f.allRows, "all-rows", false, "also send CSV rows that look like totals, units or notes")
	flags.BoolVar(&f.envelopes, "envelopes", false, "say that JSON rows are envelopes, or with =false that they are bodies")
	return cmd
}

func (f *runFlags) validate() (err error) {
	if strings.EqualFold(f.delimiter, "tab") || f.delimiter == `\t` {
		f.delimiter = "\t"
	}
	if f.journal == "" && f.out != "" {
		f.journal = f.out + ".journal"
	}
	f.id, f.format = strings.TrimSpace(f.id), strings.ToLower(f.format)
	badRate := func(name string, rate float64) bool { return f.given(name) && (!(rate > 0) || math.IsInf(rate, 0)) }
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.url == "", "--url is required"},
		{f.out == "" && !f.dryRun, "--out is required"},
		{f.given("id") && f.id == "", "--id needs the name of a field"},
		{f.given("job") && f.job == "", "--job needs a name"},
		{f.given("key-header") && !headerName.MatchString(f.keyHeader), "--key-header must be a header's name"},
		{f.limit < 0, "--limit cannot be negative"},
		{f.given("header-line") && f.headerLine < 1, "--header-line counts from 1"},
		{f.concurrency < 1, "--max-concurrency must be at least 1"},
		{badRate("rate", f.rate), "--rate must be a positive number"},
		{badRate("max-rate", f.maxRate), "--max-rate must be a positive number"},
		{f.attemptTimeout <= 0, "--attempt-timeout must be positive"},
		{f.keyLifetime <= 0, "--key-lifetime must be positive"},
		{utf8.RuneCountInString(f.delimiter) > 1 || strings.ContainsAny(f.delimiter, "\"\r\n\ufffd"), "--delimiter must be one character, or tab"},
		{len(f.scopes) > 0 && f.tokenURL == "", "--token-scope needs --token-url"},
	} {
		if rule.broken {
			return errors.New(rule.message + "; see evenpace run --help")
		}
	}
	if f.method, err = parseMethod(f.method); err != nil {
		return fmt.Errorf("--method: %w", err)
	}
	return nil
}

func (f *runFlags) inputOptions(columns []string) input.Options {
	options := input.Options{
		FileName: f.input, Format: input.Format(f.format), Encoding: f.encoding,
		HeaderLine: f.headerLine, AllRows: f.allRows, Columns: columns,
	}
	if f.delimiter != "" {
		options.Delimiter, _ = utf8.DecodeRuneInString(f.delimiter)
	}
	return options
}

func (f *runFlags) resend(result batch.Result) bool {
	return result.Outcome == batch.Rejected && f.resendRejected ||
		result.Outcome == batch.Unknown && f.resendUnknown ||
		slices.Contains(f.resendIDs, result.ID)
}

// toSend is how many of that many pending rows this run may send.
func (f *runFlags) toSend(pending int) int {
	if f.given("limit") {
		return min(pending, f.limit)
	}
	return pending
}
