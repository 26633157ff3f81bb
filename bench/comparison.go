package main

import (
	"fmt"
	"math"
	"time"
)

// score is how one client did on one job.
type score struct {
	// Ratio is the time over the ideal, and Refused the refusals over the calls.
	Ratio, Refused float64
	Abandoned      int
}

func (s score) worst(other score) score {
	return score{max(s.Ratio, other.Ratio), max(s.Refused, other.Refused), max(s.Abandoned, other.Abandoned)}
}

// against is negative where s is the better, at the precision that is printed.
func (s score) against(ours score) (slower, moreRefused float64) {
	return math.Round(1000*s.Ratio) - math.Round(1000*ours.Ratio), s.Refused - ours.Refused
}

// cell puts in bold each figure that beats ours. Giving up on calls beats nothing.
func (s score) cell(ours score) string {
	ratio, refused := fmt.Sprintf("%.3f", s.Ratio), percent(s.Refused)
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
	return s.Abandoned == 0 && max(slower, moreRefused) <= 0 && min(slower, moreRefused) < 0
}

// comparison is a table with a row for each job and a column for each client.
type comparison struct {
	*bench
	defeats []string
}

func (b *bench) startComparison() *comparison {
	b.paragraph("Each cell is the time over the ideal, then the refusals over the calls, then any calls abandoned. " +
		"A peer's figure is bold where it finished the job and did better than evenpace.")
	names := []string{"Job", "Ideal", "Target", "Met"}
	for _, c := range b.contenders() {
		names = append(names, c.name)
	}
	b.tableHead(names...)
	return &comparison{bench: b}
}

// add takes the scores in the contenders' order.
func (c *comparison) add(job string, ideal time.Duration, goal target, met bool, scores []score) {
	cells := []string{job, seconds(ideal), goal.String(), c.verdict(met)}
	for i, s := range scores {
		cells = append(cells, s.cell(scores[0]))
		if s.beats(scores[0]) {
			c.defeats = append(c.defeats, fmt.Sprintf("- %s: %s", job, contenders[i].name))
		}
	}
	c.row(cells...)
}

func (c *comparison) end() {
	c.endBlock()
	if len(c.defeats) == 0 {
		return
	}
	c.paragraph("Where a peer is better on one figure and no worse on the other:")
	for _, defeat := range c.defeats {
		fmt.Fprintln(c.out, defeat)
	}
	c.endBlock()
}
