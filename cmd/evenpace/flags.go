package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/job"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
)

// runFlags is the command line of "evenpace run". Most flags set an option
// directly. The rest mean something only if they are given, or need parsing.
type runFlags struct {
	job.Options
	body                  string
	envelopes, allowEdits bool
	allow, budgets        []string
	limit                 int

	// given says whether a flag was on the command line.
	given func(name string) bool
}

const runHelp = `Send each row of INPUT, in a request of its own or in a pack of many, and write
one result for each row to --out.

INPUT is CSV, JSON Lines or a JSON array; - is standard input. A JSON row is a
body, or an envelope of custom_id, method, url and body. The whole file is
checked before anything is sent. Run the same command again to resume: a row
that is done is never sent twice.

{{field}} in --url, --header and --body takes a value from the row. ${NAME} in
--url, --header, --journal and --redis takes one from the environment; use
single quotes.

Exit status: 0 if every row is done, 1 if some are not, 2 if nothing was sent
because of a bad call, bad input, or a doubt that this is the same job.`

const runExamples = `  # Each line is a body; the token stays out of the process list
  evenpace run payments.jsonl --url https://api.example.com/payments \
      --id reference -H 'Authorization: Bearer ${API_TOKEN}' --out results.jsonl

  # CSV cells in the path and in a nested body; look before sending
  evenpace run refunds.csv --out results.jsonl --dry-run \
      --url 'https://api.example.com/orders/{{order}}/refunds' \
      --body '{"amount":{"cents":{{cents}}},"note":"{{note}}"}'

  # 100 rows a request, with OAuth2 credentials from the environment
  evenpace run users.jsonl --profile kard --pack 100 --id id --out out.jsonl \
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
			f.Input, f.given = args[0], cmd.Flags().Changed
			if err := f.validate(); err != nil {
				return err
			}
			f.complete()
			f.Stdin, f.Notices = cmd.InOrStdin(), cmd.ErrOrStderr()
			return runJob(cmd.Context(), &f.Options, consoleOf(cmd))
		},
	}
	f.register(cmd)
	return cmd
}

func (f *runFlags) register(cmd *cobra.Command) {
	help.Group(cmd, "The request", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Request.URL, "url", "", "the `URL` to send to; for envelopes, the one that their URLs lie under")
		flags.StringVar(&f.Request.Method, "method", "POST", "the HTTP `method`")
		flags.StringArrayVarP(&f.Request.Headers, "header", "H", nil, "a header as `'Name: value'`; may be repeated")
		flags.StringVar(&f.body, "body", "", "a JSON `template` for the body, or @FILE, or '' for no body")
		flags.StringVar(&f.Request.ID, "id", "", "the `field` that names each row; without one a row is known by its content")
	})
	help.Group(cmd, "The job", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Out, "out", "", "the `file` of results, in JSON Lines")
		flags.StringVar(&f.Report, "report", "", "also write the input's columns and each row's outcome to this CSV `file`")
		flags.StringVar(&f.OrderBy, "order-by", "", "send rows that share a value of this `field` one at a time, in the file's order")
		flags.IntVar(&f.MaxRejected, "max-rejected", 0, "stop once this run has had `N` rows rejected")
		flags.BoolVar(&f.SkipBadRows, "skip-bad-rows", false, "record rows that make no request as rejected, and send the rest")
		flags.StringArrayVar(&f.budgets, "budget", nil, "`NAME=N` stops the job before the total of that --pick, over all runs, passes N; may be repeated")
		flags.BoolVar(&f.DryRun, "dry-run", false, "show the first requests and, if the limit is known, the duration; send nothing")
		flags.IntVar(&f.limit, "limit", 0, "send at most `N` rows in this run; 0 only brings the results up to date")
		flags.IntVar(&f.Concurrency, "max-concurrency", 0, "never have more than `N` requests in progress (default 512, or fewer large packs)")
		flags.StringVar(&f.Journal, "journal", "", "the journal's file, or the `URL` of a Postgres database in which workers share the job (default: --out with .journal added)")
		flags.StringVar(&f.Name, "job", "", "the job's `name` in the database, which idempotency keys derive from (default for a file: random)")
		flags.DurationVar(&f.KeyLifetime, "key-lifetime", 23*time.Hour, "how long the API remembers a key")
	})
	help.Group(cmd, "Many rows in one request", func(flags *pflag.FlagSet) {
		flags.IntVar(&f.Pack.Rows, "pack", 0, "send up to `N` rows in each request, as a JSON array; --profile kard knows the rest")
		flags.IntVar(&f.Pack.Bytes, "pack-bytes", 0, "keep each request's body within `N` bytes (default 1048576)")
		flags.StringVar(&f.Pack.Body, "pack-body", "", "the `JSON` around the array, as in '{\"records\":{{rows}}}'")
		flags.BoolVar(&f.Pack.Atomic, "pack-atomic", false, "declare that the API applies all of a pack or none, so that one that is turned down may be split and sent again")
		flags.StringVar(&f.Pack.ID, "pack-id", "", "the `field` of an element that an id from --pack-failed refers to (default id)")
	})
	f.Answers.Register(cmd)
	help.Group(cmd, "Sending rows again", func(flags *pflag.FlagSet) {
		flags.BoolVar(&f.Resend.Rejected, "resend-rejected", false, "send rejected rows again even if they have not changed")
		flags.BoolVar(&f.Resend.Unknown, "resend-unknown", false, "send unknown rows again even if that may apply them twice")
		flags.StringArrayVar(&f.Resend.IDs, "resend", nil, "send the rejected or unknown row with this `id` again; may be repeated")
	})
	help.Group(cmd, "Telling new work from old", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Account, "account", "", "a `name` that stands in for the credentials, so that they can be renewed between runs")
		flags.StringSliceVar(&f.allow, "allow", nil, "go ahead in spite of these `doubts`, once a run has stopped at them: "+wordsOf(runDoubts))
		flags.BoolVar(&f.allowEdits, "allow-edits", false, "the same as --allow edits")
		_ = flags.MarkHidden("allow-edits")
	})
	help.Group(cmd, "Reading the input", func(flags *pflag.FlagSet) {
		f.Request.Input.Register(flags)
		flags.BoolVar(&f.envelopes, "envelopes", false, "say that JSON rows are envelopes, or with =false that they are bodies")
	})
	f.API.Register(cmd)
	help.Group(cmd, "Pacing", func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Scope, "scope", "", "the `field` that says whose limit a row counts against, such as an account")
	})
}

func (f *runFlags) validate() (err error) {
	if f.given("journal") && strings.TrimSpace(f.Journal) == "" {
		return errEmptyJournal
	}
	f.Request.ID = strings.TrimSpace(f.Request.ID)
	for name, value := range map[string]string{
		"report": f.Report, "account": f.Account, "scope": f.Scope, "order-by": f.OrderBy, "pack-body": f.Pack.Body, "pack-id": f.Pack.ID,
	} {
		if f.given(name) && strings.TrimSpace(value) == "" {
			return fmt.Errorf("--%s cannot be empty; see evenpace run --help", name)
		}
	}
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.Request.URL == "", "--url is required"},
		{f.Out == "" && !f.DryRun, "--out is required"},
		{f.given("id") && f.Request.ID == "", "--id needs the name of a field"},
		{f.given("job") && strings.TrimSpace(f.Name) == "", "--job needs a name"},
		{f.given("pack") && f.Pack.Rows < 1, "--pack must be at least 1"},
		{f.given("pack-bytes") && f.Pack.Bytes < 1, "--pack-bytes must be at least 1"},
		{f.MaxRejected < 0, "--max-rejected cannot be negative"},
		{f.limit < 0, "--limit cannot be negative"},
		{f.given("max-concurrency") && f.Concurrency < 1, "--max-concurrency must be at least 1"},
		{f.KeyLifetime <= 0, "--key-lifetime must be positive"},
	} {
		if rule.broken {
			return errors.New(rule.message + "; see evenpace run --help")
		}
	}
	if err := f.API.Validate(); err != nil {
		return fmt.Errorf("%w; see evenpace run --help", err)
	}
	if f.allowEdits {
		f.allow = append(f.allow, "edits")
	}
	if f.Allow, err = parseAllow(f.allow, runDoubts); err != nil {
		return err
	}
	if f.Budgets, err = parseBudgets(f.budgets); err != nil {
		return err
	}
	for name := range f.Budgets {
		if err := f.Answers.CanTotal(name); err != nil {
			return err
		}
	}
	if f.Request.Method, err = request.ParseMethod(f.Request.Method); err != nil {
		return fmt.Errorf("--method: %w", err)
	}
	return nil
}

func parseBudgets(texts []string) (map[string]float64, error) {
	budgets := map[string]float64{}
	for _, text := range texts {
		name, figure, _ := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		most, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
		if _, again := budgets[name]; again || err != nil || !(most > 0) || math.IsInf(most, 0) {
			return nil, fmt.Errorf("--budget %q: write each once, as NAME=N, where N is a plain number above zero such as 2500 or 19.99", text)
		}
		budgets[name] = most
	}
	return budgets, nil
}

// complete turns the remaining flags into options.
func (f *runFlags) complete() {
	f.Request.Input.FileName = f.Input
	f.LimitKnown = f.given("rate") || f.given("profile")
	if f.given("body") {
		f.Request.Body = &f.body
	}
	if f.given("envelopes") {
		f.Request.Envelopes = &f.envelopes
	}
	if f.given("limit") {
		f.Limit = &f.limit
	}
	if f.given("max-rejected") {
		f.MaxRejected = max(1, f.MaxRejected) // to allow none is to stop at the first
	}
}
