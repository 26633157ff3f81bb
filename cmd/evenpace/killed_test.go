//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// transaction is a row. With no type it draws a 400, and with a negative amount a 207.
type transaction struct {
	ref, kind string
	cents     int
}

func (s *site) writeTransactions(rows []transaction) {
	var text strings.Builder
	text.WriteString("ref,kind,cents\n")
	for _, row := range rows {
		fmt.Fprintf(&text, "%s,%s,%d\n", row.ref, row.kind, row.cents)
	}
	s.write(text.String())
}

func timesApplied(t *testing.T, server *testserver.Server) map[string]int {
	times := map[string]int{}
	for _, write := range server.Ledger() {
		var element struct{ ID string }
		require.NoError(t, json.Unmarshal([]byte(write.Body), &element))
		times[element.ID]++
	}
	return times
}

// nightly is a packed job on a server that ignores keys, and the user who tends it.
type nightly struct {
	*site
	t      *testing.T
	server *testserver.Server
	random *rand.Rand
	rows   []transaction

	found, missing, mended int
}

func (n *nightly) addRows(count int) {
	for range count {
		row := transaction{fmt.Sprint("t", len(n.rows)), "transaction", 1 + n.random.IntN(999)}
		switch n.random.IntN(60) {
		case 0:
			row.kind = ""
		case 1:
			row.cents = -row.cents
		}
		n.rows = append(n.rows, row)
	}
}

func (n *nightly) command() []string {
	return n.args("--profile", "kard", "--id", "ref", "--all-rows", "--url", n.url+"/v2/issuers/1/transactions", "--pack", fmt.Sprint(5+n.random.IntN(20)),
		"--body", `{"type":"{{kind}}","id":"{{ref}}","attributes":{"amount":{{cents}}}}`)
}

func (n *nightly) ids(outcome batch.Outcome) []string {
	return strings.Fields(n.ask(exitDone, "status", "--ids", string(outcome)))
}

// mend corrects the rejected rows, and shuffles the file.
func (n *nightly) mend() {
	rejected := map[string]bool{}
	for _, id := range n.ids(batch.Rejected) {
		rejected[id] = true
	}
	for i, row := range n.rows {
		if rejected[row.ref] {
			n.rows[i], n.mended = transaction{row.ref, "transaction", max(row.cents, -row.cents)}, n.mended+1
		}
	}
	n.random.Shuffle(len(n.rows), func(i, j int) { n.rows[i], n.rows[j] = n.rows[j], n.rows[i] })
	n.writeTransactions(n.rows)
}

// resolve looks up the unknown rows in the server's ledger.
func (n *nightly) resolve() {
	applied := timesApplied(n.t, n.server)
	var found, missing string
	for _, id := range n.ids(batch.Unknown) {
		if applied[id] > 0 {
			found, n.found = found+id+"\n", n.found+1
		} else {
			missing, n.missing = missing+id+"\n", n.missing+1
		}
	}
	n.ask(exitDone, "resolve", "--applied", n.beside("found", found), "--not-applied", n.beside("missing", missing))
	for _, id := range n.ids(batch.Done) {
		require.Equal(n.t, 1, applied[id], id)
	}
}

// gate serves only the latest process. A dead one's requests can still be in the
// server's sockets, and the ledger is the truth only once none of them can land.
type gate struct {
	api  http.Handler
	mu   sync.RWMutex
	turn int
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if r.UserAgent() != fmt.Sprint(g.turn) {
		panic(http.ErrAbortHandler)
	}
	g.api.ServeHTTP(w, r)
}

func (g *gate) admit(args []string) []string {
	return append(args, "-H", fmt.Sprint("User-Agent: ", g.turn))
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.turn++
}

func testKilledInPacks(t *testing.T, binary string) {
	t.Parallel()
	const kills = 27
	server := roomyKard(testserver.Options{Seed: 2, Faults: testserver.Faults{LoseReply: 0.05, FailAfter: 0.02, Fail: 0.02}})
	killer := &assassin{api: server}
	gate := &gate{api: killer}
	n := &nightly{site: newSite(t, gate), t: t, server: server, random: rand.New(rand.NewPCG(10, 10))}
	n.addRows(600)
	n.writeTransactions(n.rows)
	n.execute(exitUnfinished, append(n.command(), "--limit", "0")...)

	for kill := range kills {
		n.addRows(150) // more than six packs, so that the kill comes before the end
		n.mend()
		killer.mu.Lock()
		p := start(t, binary, gate.admit(n.command())...)
		killer.victim, killer.countdown, killer.applied = p.Process, 1+n.random.IntN(6), n.random.IntN(2) == 0
		killer.mu.Unlock()
		if kill%4 == 0 {
			time.Sleep(time.Duration(n.random.IntN(60_000)) * time.Microsecond)
			_ = p.Process.Kill()
		}
		require.Equal(t, -1, p.wait(), p.printed.String())
		if gate.shut(); kill%9 == 8 {
			n.resolve()
		}
	}
	killer.mu.Lock()
	killer.countdown = 0
	killer.mu.Unlock()
	for runs := 0; ; runs++ {
		p := start(t, binary, gate.admit(n.command())...)
		if p.wait() == exitDone {
			break
		}
		require.Less(t, runs, 15, p.printed.String())
		n.resolve()
		n.mend()
	}

	applied := timesApplied(t, server)
	require.Len(t, applied, len(n.rows))
	for id, times := range applied {
		require.Equal(t, 1, times, id)
	}
	assert.Equal(t, map[batch.Outcome]int{batch.Done: len(n.rows)}, n.outcomes())
	assert.Greater(t, min(n.found, n.missing, n.mended), kills, "the faults must have bitten")
	t.Logf("%d rows: %d found applied, %d found missing, %d mended", len(n.rows), n.found, n.missing, n.mended)
}
