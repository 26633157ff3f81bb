package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
)

// runFlags is the command line of "evenpace run".
type runFlags struct {
	input, out, journal, job string
	url, method, id, body    string
	headers                  []string

	format, encoding, delimiter string
	headerLine                  int
	envelopes, allRows          bool

	api                wiring.Flags
	concurrency, limit int
	keyLifetime        time.Duration

	resendIDs                     []string
	resendRejected, resendUnknown bool
	allowEdits, dryRun            bool

	// given says whether a flag was on the command line.
	given func(name string) bool
}

const runHelp = `Send one request for each row of INPUT, and write one result for each to --out.

INPUT is CSV, JSON Lines or a JSON array; - is standard input. A JSON row is a
body, or an envelope of custom_id, method, url and body. The whole file is
checked before anything is sent. Run the same command again to resume: a row
that is done is never sent twice.

{{field}} in --url, --header and --body takes a value from the row. ${NAME} in
--url, --header and --redis takes one from the environment; use single quotes.

Exit status: 0 if every row is done, 1 if some are not, 2 for a bad call or bad
input.`

const runExamples = `  # Each line is a body; the token stays out of the process list
  evenpace run payments.jsonl --url https://api.example.com/payments \
      --id reference -H 'Authorization: Bearer ${API_TOKEN}' --out results.jsonl

  # CSV cells in the path and in a nested body; look before sending
  evenpace run refunds.csv --out results.jsonl --dry-run \
      --url 'https://api.example.com/orders/{{order}}/refunds' \
      --body '{"amount":{"cents":{{cents}}},"note":"{{note}}"}'

  # OAuth2 credentials, from EVENPACE_CLIENT_ID and EVENPACE_CLIENT_SECRET
  evenpace run users.jsonl --profile kard --out results.jsonl \
      --url https://api.example.com/v2/issuers/123/users \
      --token-url https://api.example.com/v2/auth/token`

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
	help.Group(cmd, "The request", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.url, "url", "", "the `URL` to send to; for envelopes, the one that their URLs lie under")
		flags.StringVar(&f.method, "method", "POST", "the HTTP `method`")
		flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header as `'Name: value'`; may be repeated")
		flags.StringVar(&f.body, "body", "", "a JSON `template` for the body, or @FILE, or '' for no body")
		flags.StringVar(&f.id, "id", "", "the `field` that names each row; without one a row is known by its content")
	})
	help.Group(cmd, "The job", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.out, "out", "", "the `file` of results, in JSON Lines")
		flags.BoolVar(&f.dryRun, "dry-run", false, "show the first requests and the predicted duration; send nothing")
		flags.IntVar(&f.limit, "limit", 0, "send at most `N` rows in this run; 0 only brings the results up to date")
		flags.IntVar(&f.concurrency, "max-concurrency", 512, "never have more than `N` rows in progress")
		flags.StringVar(&f.journal, "journal", "", "the journal's `file` (default: --out with .journal added)")
		flags.StringVar(&f.job, "job", "", "the `name` that idempotency keys derive from (default: random, kept in the journal)")
		flags.DurationVar(&f.keyLifetime, "key-lifetime", 23*time.Hour, "how long the API remembers a key")
	})
	help.Group(cmd, "Sending rows again", func(flags *pflag.FlagSet) {
		flags.BoolVar(&f.resendRejected, "resend-rejected", false, "send rejected rows again even if they have not changed")
		flags.BoolVar(&f.resendUnknown, "resend-unknown", false, "send unknown rows again even if that may apply them twice")
		flags.StringArrayVar(&f.resendIDs, "resend", nil, "send the rejected or unknown row with this `id` again; may be repeated")
		flags.BoolVar(&f.allowEdits, "allow-edits", false, "send new rows even though rows already sent have left the input")
	})
	help.Group(cmd, "Reading the input", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.format, "format", "", "the input's `kind`: csv, json or jsonl (default: from its name and content)")
		flags.StringVar(&f.encoding, "encoding", "", "the `encoding` of an input with no byte-order mark, such as windows-1252")
		flags.StringVar(&f.delimiter, "delimiter", "", "the `character` between CSV cells, or tab (default: from the content)")
		flags.IntVar(&f.headerLine, "header-line", 0, "the CSV column names are on line `N` (default: from the content)")
		flags.BoolVar(&f.allRows, "all-rows", false, "also send CSV rows that look like totals, units or notes")
		flags.BoolVar(&f.envelopes, "envelopes", false, "say that JSON rows are envelopes, or with =false that they are bodies")
	})
	f.api.Register(cmd)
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
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.url == "", "--url is required"},
		{f.out == "" && !f.dryRun, "--out is required"},
		{f.given("id") && f.id == "", "--id needs the name of a field"},
		{f.given("job") && f.job == "", "--job needs a name"},
		{f.limit < 0, "--limit cannot be negative"},
		{f.given("header-line") && f.headerLine < 1, "--header-line counts from 1"},
		{f.concurrency < 1, "--max-concurrency must be at least 1"},
		{f.keyLifetime <= 0, "--key-lifetime must be positive"},
		{utf8.RuneCountInString(f.delimiter) > 1 || strings.ContainsAny(f.delimiter, "\"\r\n\ufffd"), "--delimiter must be one character, or tab"},
	} {
		if rule.broken {
			return errors.New(rule.message + "; see evenpace run --help")
		}
	}
	if err := f.api.Validate(); err != nil {
		return fmt.Errorf("%w; see evenpace run --help", err)
	}
	if f.method, err = request.ParseMethod(f.method); err != nil {
		return fmt.Errorf("--method: %w", err)
	}
	return nil
}

func (f *runFlags) requestOptions() request.Options {
	options := request.Options{URL: f.url, Method: f.method, ID: f.id, Headers: f.headers, Input: input.Options{
		FileName: f.input, Format: input.Format(f.format), Encoding: f.encoding, HeaderLine: f.headerLine, AllRows: f.allRows,
	}}
	if f.delimiter != "" {
		options.Input.Delimiter, _ = utf8.DecodeRuneInString(f.delimiter)
	}
	if f.given("body") {
		options.Body = &f.body
	}
	if f.given("envelopes") {
		options.Envelopes = &f.envelopes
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
