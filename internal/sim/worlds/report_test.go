package worlds

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/sim"
)

var (
	count   = flag.Int("worlds", 0, "how many worlds TestReport scores")
	first   = flag.Uint64("seed", 0, "the first world's seed. Tune below 1,000,000, and report from there up")
	match   = flag.String("match", "", "only the worlds whose family or description matches this regular expression")
	named   = flag.Bool("named", false, "score the named worlds in place of drawn ones")
	worst   = flag.Int("worst", 8, "how many of the worst worlds to list")
	history = flag.Bool("history", false, "print each world, and the requests accepted and refused in each second")
	save    = flag.String("save", "", "write the scores to this file")
	against = flag.String("against", "", "files of saved scores, with commas between, to show beside these. The loop's are taken from the first")
)

// The runs make much garbage and keep little, so the collector can afford to be lazy.
func init() { debug.SetGCPercent(400) }

func play(t *testing.T, w World, wrap func(World, http.RoundTripper) http.RoundTripper) (result sim.Result) {
	synctest.Test(t, func(*testing.T) { result = w.Play(wrap) })
	return result
}

// score plays each world through the client and, unless known has it, through the loop.
func score(t *testing.T, worlds []World, known []Row) []Row {
	rows := make([]Row, len(worlds))
	for i, w := range worlds {
		result := play(t, w, Evenpace)
		rows[i] = Row{Seed: w.Seed, Family: w.Family, World: w.String(), Client: w.ScoreOf(result)}
		if at := slices.IndexFunc(known, rows[i].sameWorld); at >= 0 {
			rows[i].Loop = known[at].Loop
		} else {
			rows[i].Loop = w.ScoreOf(play(t, w, Loop))
		}
		if *history {
			fmt.Printf("%v\n%v\n%s\n", rows[i], result, result.Seconds())
		}
	}
	return rows
}

func (r Row) sameWorld(other Row) bool { return r.Seed == other.Seed && r.World == other.World }

func draw(first uint64, count int) (worlds []World) {
	for n := range uint64(count) {
		worlds = append(worlds, Draw(first+n))
	}
	return worlds
}

func namedAt(seed uint64) []World {
	worlds := Named()
	for i := range worlds {
		worlds[i].Seed = seed
	}
	return worlds
}

// TestReport prints scores, and judges nothing.
func TestReport(t *testing.T) {
	worlds := draw(*first, *count)
	if *named {
		worlds = namedAt(*first)
	}
	if len(worlds) == 0 {
		t.Skip("give -worlds or -named")
	}
	wanted := regexp.MustCompile(*match)
	worlds = slices.DeleteFunc(worlds, func(w World) bool { return !wanted.MatchString(w.Family + " " + w.String()) })

	earlier := load(t, *against)
	var known []Row
	if earlier != nil {
		known = earlier[0].Rows
	}
	rows := score(t, worlds, known)
	if *save != "" {
		text, err := json.Marshal(rows)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*save, text, 0o600))
	}
	for i := range earlier {
		earlier[i].Rows = slices.DeleteFunc(earlier[i].Rows, func(r Row) bool { return !slices.ContainsFunc(rows, r.sameWorld) })
		require.Len(t, earlier[i].Rows, len(rows), "%s lacks some of these worlds", earlier[i].Title)
	}
	if *named || len(rows) == 1 {
		for i, row := range rows {
			fmt.Println(row)
			for _, c := range earlier {
				fmt.Printf("\t%s: %v\n", c.Title, c.Rows[i].Client)
			}
		}
		return
	}
	columns := slices.Concat([]Column{{"evenpace", rows}, {"The loop", asClient(rows, func(r Row) Score { return r.Loop })}}, earlier)
	if earlier != nil {
		columns = append(columns, Column{"Better of loop and " + earlier[0].Title, asClient(earlier[0].Rows, better)})
	}
	WriteGoals(os.Stdout, columns...)
	WriteFamilies(os.Stdout, rows, earlier...)
	WriteWorst(os.Stdout, rows, *worst)
}

func load(t *testing.T, files string) (columns []Column) {
	for file := range strings.FieldsFuncSeq(files, func(r rune) bool { return r == ',' }) {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		column := Column{Title: strings.TrimSuffix(filepath.Base(file), ".json")}
		require.NoError(t, json.Unmarshal(text, &column.Rows))
		columns = append(columns, column)
	}
	return columns
}

func asClient(rows []Row, choose func(Row) Score) []Row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Client = choose(rows[i])
	}
	return rows
}

// better is the score of whichever finished the job sooner.
func better(r Row) Score {
	if r.Loop.Lost == 0 && (r.Client.Lost > 0 || r.overLoop() > 1) {
		return r.Loop
	}
	return r.Client
}
