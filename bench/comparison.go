package main

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// score is how one client did on one job.
type score struct {
	// Ratio is the time over the ideal, and Refused the refusals over the calls.
	Ratio, Refused float64
	Abandoned      int
	// CutOff says that the run was stopped for taking too long or sending too much.
	CutOff bool
}

func (s score) finished() bool { return s.Abandoned == 0 && !s.CutOff }

func (s score) worst(other score) score {
	return score{max(s.Ratio, other.Ratio), max(s.Refused, other.Refused), max(s.Abandoned, other.Abandoned), s.CutOff || other.CutOff}
}

// against is negative where s is the better, at the precision that is printed.
func (s score) against(ours score) (slower, moreRefused float64) {
	return math.Round(1000*s.Ratio) - math.Round(1000*ours.Ratio), s.Refused - ours.Refused
}

// cell puts in bold each figure that beats ours. Giving up on calls beats nothing.
func (s score) cell(ours score) string {
	ratio, refused := fmt.Sprintf("%.3f", s.Ratio), percent(s.Refused)
	if s.CutOff {
		return "cut off"
	}
	if s.Abandoned > 0 {
		return fmt.Sprintf("%s, %s, %s abandoned", ratio, refused, grouped(s.Abandoned))
	}
	slower, moreRefused := s.against(ours)
	if slower < 0 {
		ratio = "**" + ratio + "**"
	}
	if moreRefused < 0 {
		refused = "**" + refused + "**"
	}
	return ratio + ", " + refused
}

// beats says that s is better on one figure and no worse on the other.
func (s score) beats(ours score) bool {
	slower, moreRefused := s.against(ours)
	return s.finished() && max(slower, moreRefused) <= 0 && min(slower, moreRefused) < 0
}

// comparison is a table with a row for each job and a column for each client.
type comparison struct {
	*bench
	clients      []contender
	scores       [][]score
	jobs, misses []string
}

func (b *bench) startComparison(clients []contender) *comparison {
	names := []string{"Job", "Ideal", "Target", "Met"}
	for _, c := range clients {
		names = append(names, c.name)
	}
	b.tableHead(names...)
	return &comparison{bench: b, clients: clients}
}

// add takes the scores in the clients' order. miss is nil if evenpace met the target.
func (c *comparison) add(job string, ideal time.Duration, goal string, miss error, scores []score) {
	cells := []string{job, seconds(ideal), goal, c.verdict(miss == nil)}
	for _, s := range scores {
		cells = append(cells, s.cell(scores[0]))
	}
	c.row(cells...)
	c.jobs, c.scores = append(c.jobs, job), append(c.scores, scores)
	if miss != nil {
		c.misses = append(c.misses, job+": "+strings.ReplaceAll(miss.Error(), "\n", "; "))
	}
}

// addMean adds a row with each client's geometric mean of the time over the ideal.
func (c *comparison) addMean(goal float64) {
	if len(c.scores) == 0 {
		return
	}
	cells := []string{"**Geometric mean**", "", fmt.Sprintf("%.2f", goal), ""}
	for i := range c.clients {
		logs, finished := 0.0, true
		for _, row := range c.scores {
			logs, finished = logs+math.Log(row[i].Ratio), finished && row[i].finished()
		}
		mean := math.Exp(logs / float64(len(c.scores)))
		if i == 0 {
			cells[3] = c.verdict(finished && mean <= goal)
		}
		cell := fmt.Sprintf("%.3f", mean)
		if !finished {
			cell = "did not finish"
		}
		cells = append(cells, cell)
	}
	c.row(cells...)
}

func (c *comparison) end() {
	c.endBlock()
	c.list("Where evenpace misses its target:", c.misses)
	c.list("Where a peer is better on one figure and no worse on the other:", c.defeats())
}

// defeats has a line for each peer that beats evenpace on some job.
func (c *comparison) defeats() (lines []string) {
	for i, peer := range c.clients {
		var won []string
		for row, scores := range c.scores {
			if scores[i].beats(scores[0]) {
				won = append(won, c.jobs[row])
			}
		}
		if won != nil {
			lines = append(lines, fmt.Sprintf("%s, on %d of %d: %s.", peer.name, len(won), len(c.jobs), strings.Join(won, "; ")))
		}
	}
	return lines
}

func (c *comparison) list(heading string, items []string) {
	if len(items) > 0 {
		c.paragraph("%s\n\n- %s", heading, strings.Join(items, "\n- "))
	}
}
