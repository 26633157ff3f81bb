//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

var seeds = flag.Int("seeds", 6, "how many careless operators to draw")

// Whatever the server does and the operator gets wrong, no row is applied twice,
// none is done and not applied, and exit 0 means that the whole input was applied.
// A seed fixes the server's kind and the operator's steps, though not the timing.
func TestCarelessOperators(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the command as many processes")
	}
	for _, journal := range []string{"file", "postgres"} {
		t.Run(journal, func(t *testing.T) {
			database := ""
			if journal == "postgres" {
				database = postgresOrSkip(t)
			}
			for seed := range uint64(*seeds) {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					t.Parallel()
					o := newOperator(t, seed, database)
					for range 12 {
						o.step()
					}
					o.finish()
				})
			}
		})
	}
}

// setup is what the operator passes to the command.
type setup struct {
	rows             []payment
	id, token, label string
}

type operator struct {
	*site
	t        *testing.T
	random   *rand.Rand
	bank     *bank
	gate     *gate
	database string
	flags    []string

	// good is the last setup that the command went ahead with. It is what the operator goes back to.
	good  setup
	begun bool
	made  int
	// backup and usedList are kept to be used when they should not be.
	backup   []byte
	usedList []string

	mu sync.Mutex
	// strike happens when countdown requests have come.
	strike    func()
	countdown int
}

func newOperator(t *testing.T, seed uint64, database string) *operator {
	random := rand.New(rand.NewPCG(seed, 15))
	flip := func() bool { return random.IntN(2) == 0 }
	o := &operator{t: t, random: random, database: database, good: setup{token: "first-token", label: uniqueName()}}
	o.bank = &bank{
		atomic: flip(), keys: flip(), packed: flip(), trouble: random.Float64() / 2,
		random: rand.New(rand.NewPCG(seed, 16)), ledgers: map[string][]payment{}, replies: map[string]reply{},
	}
	o.gate = &gate{api: o}
	o.site = newSite(t, o.gate)
	// Its own path keeps the job from those that other tests have left on this port.
	o.flags = []string{"--url", o.url + "/" + o.good.label, "--rate", "5000", "--wait-limit", "100ms"}
	for _, option := range []struct {
		given bool
		flags string
	}{
		{o.bank.keys, "--keys-honored"},
		{o.bank.packed, fmt.Sprintf(`--pack=%d --pack-body={"rows":{{rows}}}`, 2+random.IntN(5))},
		{flip() && o.bank.packed && o.bank.atomic, "--pack-atomic"},
		{flip(), "--header=Accept-Encoding:gzip"},
	} {
		if option.given {
			o.flags = append(o.flags, strings.Fields(option.flags)...)
		}
	}
	if random.IntN(3) > 0 {
		o.good.id = "id"
	}
	o.good.rows = o.newRows(20 + random.IntN(30))
	return o
}

func (o *operator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	if o.countdown--; o.countdown == 0 {
		defer o.strike()
	}
	o.mu.Unlock()
	o.bank.ServeHTTP(w, r)
}

func (o *operator) newRows(count int) (rows []payment) {
	for range count {
		o.made++
		row := payment{fmt.Sprintf("77%013d1234", o.made), fmt.Sprint("ref-", o.made), fmt.Sprint(1 + o.random.IntN(5))}
		if o.random.IntN(15) == 0 {
			row.Amount = "-1"
		}
		rows = append(rows, row)
	}
	return rows
}

func (o *operator) step() {
	s := o.good
	s.rows = slices.Clone(s.rows)
	some := &s.rows[o.random.IntN(len(s.rows))]
	steps := []struct {
		name string
		do   func()
	}{
		{"rerun", func() {}},
		{"shuffle", func() { o.random.Shuffle(len(s.rows), func(i, j int) { s.rows[i], s.rows[j] = s.rows[j], s.rows[i] }) }},
		{"add", func() { s.rows = append(s.rows, o.newRows(10)...) }},
		{"drop", func() { s.rows = s.rows[len(s.rows)/4:] }},
		{"mend", func() { s.rows = mended(s.rows) }},
		{"edit", func() { some.Amount += "0" }},
		{"double", func() { s.rows = append(s.rows, *some) }},
		{"round", func() { some.ID = some.ID[:15] + "0000" }},
		{"another --id", func() { s.id = []string{"", "id", "ref"}[o.random.IntN(3)] }},
		{"another token", func() { s.token = []string{"first-token", "other-token"}[o.random.IntN(2)] }},
		{"another job", func() { s.label = uniqueName() }},
		{"another job, with more rows", func() {
			if s.id != "" && o.begun { // without ids, that is how next month's file looks
				s.label, s.rows = uniqueName(), append(s.rows, o.newRows(3)...)
			}
		}},
		{"restore", func() { o.runOnBackup() }},
		{"resolve", func() { o.resolve(false) }},
		{"resolve", func() { o.resolve(false) }},
		{"resolve with a used list", func() { o.command(append(append([]string{"resolve"}, o.job(s)...), o.usedList...)...) }},
	}
	step := steps[o.random.IntN(len(steps))]
	o.t.Log("==", step.name)
	if step.do(); o.random.IntN(4) == 0 {
		o.backup, _ = os.ReadFile(o.results(o.good) + ".journal")
	}
	switch after := 1 + o.random.IntN(6); o.random.IntN(5) {
	case 0:
		o.run(s, nil, 0)
	case 1:
		o.run(s, []os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT}[o.random.IntN(3)], after)
	case 2:
		o.run(s, syscall.SIGKILL, after)
	default:
		o.run(s, nil, 0, "--limit", fmt.Sprint(after))
	}
}

func mended(rows []payment) (valid []payment) {
	for _, row := range rows {
		row.Amount = strings.TrimPrefix(row.Amount, "-")
		valid = append(valid, row)
	}
	return valid
}

func (o *operator) results(s setup) string { return filepath.Join(filepath.Dir(o.out), s.label) }

// job returns the arguments that name a setup's job.
func (o *operator) job(s setup) []string {
	if o.database != "" {
		return []string{o.results(s), "--journal", o.database, "--job", s.label}
	}
	return []string{o.results(s)}
}

func (o *operator) command(args ...string) (code int, output string) {
	var printed transcript
	code = execute(o.t.Context(), args, nil, &printed, &printed)
	o.t.Logf("%s: exit %d\n%s", args, code, &printed)
	return code, printed.String()
}

// run sends the signal, if there is one, after so many requests. Then it checks the promises.
func (o *operator) run(s setup, signal os.Signal, after int, more ...string) (code int) {
	text := "id,ref,amount\n"
	for _, row := range s.rows {
		text += fmt.Sprintf("%s,%s,%s\n", row.ID, row.Ref, row.Amount)
	}
	o.write(text)
	args := o.gate.admit(slices.Concat([]string{"run", o.in, "--out"}, o.job(s), o.flags, more, []string{"-H", "Authorization: " + s.token}))
	if s.id != "" {
		args = append(args, "--id", s.id)
	}
	before := o.bank.ledger(s.token)
	if signal == nil {
		code, _ = o.command(args...)
	} else {
		o.mu.Lock()
		p := start(o.t, self, args...)
		o.strike, o.countdown = func() { _ = p.Process.Signal(signal) }, after
		o.mu.Unlock()
		code = p.wait()
		o.t.Logf("%s, with %v: exit %d\n%s", args, signal, code, &p.printed)
		if code < 0 && o.database != "" {
			endLeases(o.t, o.database, s.label)
		}
	}
	o.gate.shut()
	o.countdown = 0

	if code == exitBadCall {
		require.Equal(o.t, before, o.bank.ledger(s.token), "exit 2 sends nothing")
		return code
	}
	if s.label != o.good.label {
		o.backup, o.usedList = nil, nil
	}
	o.good, o.begun = s, true
	o.check(code)
	return code
}

func (o *operator) check(code int) {
	applied := map[string]payment{}
	for _, row := range o.bank.ledger(o.good.token) {
		require.NotContains(o.t, applied, row.Ref, "applied twice")
		applied[row.Ref] = row
	}
	for line, err := range results.Read(o.results(o.good)) {
		require.NoError(o.t, err)
		// Results that a kill has cut short are true as far as they go.
		if line.Line > 0 && line.Outcome == batch.Done && !line.Partial {
			row := o.good.rows[line.Line-2]
			require.Equal(o.t, row, applied[row.Ref], "done, and not applied")
		}
	}
	for _, row := range o.good.rows {
		if code == exitDone {
			require.Equal(o.t, row, applied[row.Ref], "exit 0, and not applied")
		}
	}
}

// runOnBackup tries an old copy of the journal, and puts the latest back if the command objects.
func (o *operator) runOnBackup() {
	if len(o.backup) == 0 {
		return
	}
	journal := o.results(o.good) + ".journal"
	latest := o.read(journal)
	require.NoError(o.t, os.WriteFile(journal, o.backup, 0o600))
	if o.run(o.good, nil, 0) == exitBadCall {
		require.NoError(o.t, os.WriteFile(journal, []byte(latest), 0o600))
	}
}

// resolve tells the job the truth. A careful operator also knows that the list is new and whole.
func (o *operator) resolve(careful bool) {
	ledger := o.bank.ledger(o.good.token)
	export, err := json.Marshal(map[string][]payment{"data": ledger})
	require.NoError(o.t, err)
	o.made++
	lists := []string{"--found", o.beside(fmt.Sprint("export", o.made), string(export))}
	if o.good.id == "" || careful {
		if o.run(o.good, nil, 0, "--limit", "0") == exitBadCall {
			return
		}
		var found, missing string
		for line := range results.Read(o.results(o.good)) {
			switch {
			case line.Outcome != batch.Unknown && !line.Partial:
			case slices.ContainsFunc(ledger, func(p payment) bool {
				return p.ID == line.ID || p.Ref == line.ID || line.Line > 0 && p.Ref == o.good.rows[line.Line-2].Ref
			}):
				found += line.ID + "\n"
			default:
				missing += line.ID + "\n"
			}
		}
		lists = []string{"--applied", o.beside(fmt.Sprint("found", o.made), found), "--not-applied", o.beside(fmt.Sprint("missing", o.made), missing)}
	}
	allow := "--allow=dead-workers"
	if careful {
		allow += ",used-list"
	}
	if code, _ := o.command(slices.Concat([]string{"resolve", allow}, o.job(o.good), lists)...); code == exitDone {
		o.usedList = append(lists, "--allow=dead-workers")
	}
}

// finish shows that the guards leave a way to the end.
func (o *operator) finish() {
	o.bank.calm()
	for range 4 {
		o.resolve(true)
		s := o.good
		s.rows = mended(s.rows)
		// With no ids, an untried row that is mended cannot be told from a new one.
		if o.run(s, nil, 0, "--resend-rejected", "--allow", "edits") == exitDone {
			return
		}
	}
	o.t.Fatal("the job cannot be finished")
}
