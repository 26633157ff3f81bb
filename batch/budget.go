package batch

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// ErrBudget means that another request might take a total past its entry in [Config.Budgets]. It also matches [ErrStopped].
var ErrBudget = fmt.Errorf("%w, at a budget", ErrStopped)

// blindAnswers is how many requests may end with no number for a budget before the pick is taken to be wrong.
const blindAnswers = 10

// account is what is known of one pick. The members of a pack each bear an equal part of its value.
type account struct {
	budget, total, largest float64
	// unpriced counts the requests that may have cost something, and have given no value.
	unpriced float64
	priced   bool
}

// tab totals the picks that have budgets, over every answer in the journal's log. It is safe for concurrent use.
type tab struct {
	reader journal.Reader
	// keysHonored says that a repeat under the same key costs nothing more.
	keysHonored bool
	// rules is the digest of those that give the picks. An answer that others read may have a cost that nobody picked.
	rules uint32

	mu       sync.Mutex
	read     int64
	accounts map[string]*account
}

func newTab(reader journal.Reader, budgets map[string]float64, keysHonored bool, rules uint32) *tab {
	t := &tab{reader: reader, keysHonored: keysHonored, rules: rules, accounts: map[string]*account{}}
	for name, budget := range budgets {
		t.accounts[name] = &account{budget: budget}
	}
	return t
}

// follow takes in the log up to end.
func (t *tab) follow(end int64) error {
	if end <= t.read {
		return nil
	}
	for change, err := range t.reader.Changes(t.read, end) {
		var old journal.Record
		if err == nil && change.Replaced != 0 {
			old, err = t.reader.Get(change.Replaced)
		}
		if err != nil {
			return err
		}
		// A new attempt adds to what the last one cost. Any other change corrects it.
		if old.Attempts == change.Attempts || t.keysHonored && old.Outcome == journal.Unknown && old.Key == change.Key {
			t.count(&old, -1)
		}
		t.count(&change.Record, 1)
	}
	t.read = end
	return nil
}

func (t *tab) count(record *journal.Record, sign float64) {
	part := sign / float64(max(1, record.Pack.Size))
	for name, a := range t.accounts {
		if value, ok := numberIn(record.Picks[name]); ok {
			a.total, a.largest, a.priced = a.total+part*value, max(a.largest, value), true
		} else if record.Outcome == journal.Unknown || record.Outcome == journal.Done && (record.Resolved || rulesIn(record.Evidence) != t.rules) {
			a.unpriced += part
		}
	}
}

// numberIn reads a JSON number, or a string that holds one, as a header's value is.
func numberIn(pick []byte) (float64, bool) {
	if len(pick) == 0 {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.Trim(string(pick), `"`), 64)
	return value, err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

// allowance is how much more a job may send.
type allowance struct {
	// requests is how many the budgets can bear, if each open or unknown one costs the most that any has.
	requests int64
	// intents is the journal's count, of which every one is allowed for.
	intents int64
	// tightest names the budget that allows the fewest, and unseen one that has had no value yet.
	tightest, unseen string
}

func (t *tab) allowance() (allowance, error) {
	// plenty is more requests than any job has, and safe to add to.
	const plenty = 1 << 50
	if len(t.accounts) == 0 {
		return allowance{requests: plenty}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	crew := t.reader.Crew()
	left := allowance{requests: plenty, intents: crew.Intents}
	err := t.follow(crew.End)
	for name, a := range t.accounts {
		if !a.priced {
			left.unseen = name
		} else if room := math.Floor(rounded((a.budget-a.total)/a.largest - a.unpriced)); room < float64(left.requests) {
			left.requests, left.tightest = int64(max(0, room)), name
		}
	}
	return left, err
}

// rounded drops the error that adding many parts of packs builds up.
func rounded(sum float64) float64 {
	const digits = 11
	sum, _ = strconv.ParseFloat(strconv.FormatFloat(sum, 'g', digits, 64), 64)
	return sum
}

func (t *tab) totals() (map[string]float64, error) {
	if len(t.accounts) == 0 {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	err, totals := t.follow(t.reader.Crew().End), map[string]float64{}
	for name, a := range t.accounts {
		totals[name] = rounded(a.total)
	}
	return totals, err
}

// totalsOf adds up the picks that have budgets, for an onlooker.
func totalsOf(reader journal.Reader, budgets map[string]float64) (map[string]float64, error) {
	return newTab(reader, budgets, false, 0).totals()
}

// Totals adds up each pick that [Config.Budgets] names, over all runs and workers. Any goroutine may call it before Close.
func (j *Job) Totals() map[string]float64 {
	totals, _ := j.tab.totals() // a run reports a journal that cannot be read
	return totals
}

// affordsAnother says whether the budgets can bear one more request. It stops the run if they never will.
func (r *run) affordsAnother() bool {
	left, err := r.tab.allowance()
	idle := len(r.flights) == 0
	switch {
	case err != nil:
		r.stop(err)
	case left.unseen != "" && idle && r.launched >= blindAnswers:
		r.stop(fmt.Errorf("%w: %d requests gave no number for the pick %q, so its budget cannot be kept", ErrStopped, blindAnswers, left.unseen))
	case left.unseen != "" && left.requests > 0:
		// Nobody knows yet what a request costs.
		return idle && !r.othersInFlight()
	case left.requests == 0 && idle && !r.othersInFlight():
		r.stop(fmt.Errorf("%w: another request could take %q past %v", ErrBudget, left.tightest, r.config.Budgets[left.tightest]))
	}
	return r.ctx.Err() != nil || left.requests > r.waiting.Load()
}
