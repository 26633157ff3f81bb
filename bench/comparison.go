package main

import (
	"fmt"
	"math"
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

// comparison is a table with a row for each job and a column for each client.
type comparison struct {
	*bench
	clients []contender
	misses  []string
}

func (b *bench) startComparison(clients []contender) *comparison {
	names := []string{"Job"}
	for _, c := range clients {
		names = append(names, c.name)
	}
	b.tableHead(names...)
	return &comparison{bench: b, clients: clients}
}

// add takes the scores in the clients' order. miss is nil if evenpace met the target.
func (c *comparison) add(job string, miss error, scores []score) {
	c.verdict(miss == nil)
	cells := []string{job}
	for _, s := range scores {
		cells = append(cells, s.cell(scores[0]))
	}
	c.row(cells...)
	if miss != nil {
		c.misses = append(c.misses, missed(job, miss))
	}
}

func (c *comparison) end() {
	c.endBlock()
	c.listMisses(c.misses)
}
