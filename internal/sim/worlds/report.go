package worlds

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

// Column is one client's rows, under a title.
type Column struct {
	Title string
	Rows  []Row
}

// goals are the lines of the first table.
var goals = []struct {
	name, target string
	keep         func(string) bool
	cell         func(Summary) string
}{
	{"All jobs: mean and 90th percentile of time", "1.12, 1.30", IsJob, func(s Summary) string { return fmt.Sprintf("%.3f, %.2f", s.Mean, s.P90) }},
	{"All jobs: mean share refused", "8%", IsJob, func(s Summary) string { return fmt.Sprintf("%.1f%%", 100*s.Refused) }},
	{"All jobs: worlds that lose a call; over 1.25 of the loop's time", "0; 3%", IsJob, func(s Summary) string {
		return fmt.Sprintf("%d; %.1f%%", s.Losing, 100*s.Behind)
	}},
	{"Overloaded backends: worlds that lose a call; time, failed attempts", "0; 1.15, 10%", Only(Backends), func(s Summary) string {
		return fmt.Sprintf("%d; %s", s.Losing, cell(s.Mean, s.Refused))
	}},
	{"Several clients with no store", "1.20, 12%", Only(Several), func(s Summary) string { return cell(s.Mean, s.Refused) }},
	{"Beside a rival loop: worlds that lose a call; time over a loop's, refused", "0; 1.25, as the loop", Only(Rivals), func(s Summary) string {
		return fmt.Sprintf("%d; %s", s.Losing, cell(s.OverLoop, s.Refused))
	}},
	{"Bursts of live calls: mean latency over the loop's, refused", "1.10, 10%", Only(Bursts), func(s Summary) string { return cell(s.OverLoop, s.Refused) }},
}

func cell(ratio, refused float64) string { return fmt.Sprintf("%.2f, %.1f%%", ratio, 100*refused) }

// WriteGoals gives each client's main figures beside their targets, in Markdown.
func WriteGoals(w io.Writer, columns ...Column) {
	header, rule := "| Worlds | Target |", "|---|---|"
	for _, c := range columns {
		header, rule = header+" "+c.Title+" |", rule+"---|"
	}
	fmt.Fprintf(w, "\n%s\n%s\n", header, rule)
	for _, goal := range goals {
		fmt.Fprintf(w, "| %s | %s |", goal.name, goal.target)
		for _, c := range columns {
			fmt.Fprintf(w, " %s |", goal.cell(Summarize(c.Rows, goal.keep)))
		}
		fmt.Fprintln(w)
	}
}

// WriteFamilies gives a line for each family. Earlier clients get one cell each.
func WriteFamilies(w io.Writer, rows []Row, earlier ...Column) {
	header, rule := "| Family | Worlds | evenpace | 90th percentile | Lose a call | The loop | The loop is faster | By a quarter |", "|---|---|---|---|---|---|---|---|"
	for _, c := range earlier {
		header, rule = header+" "+c.Title+" |", rule+"---|"
	}
	fmt.Fprintf(w, "\n%s\n%s\n", header, rule)
	for _, f := range families {
		s := Summarize(rows, Only(f.name))
		if s.Worlds == 0 {
			continue
		}
		fmt.Fprintf(w, "| %s | %d | %s | %.2f | %d | %.2f, %.0f%% | %.0f%% | %.0f%% |",
			f.name, s.Worlds, cell(s.Mean, s.Refused), s.P90, s.Losing, s.LoopMean, 100*s.LoopRefused, 100*s.LoopWins, 100*s.Behind)
		for _, c := range earlier {
			before := Summarize(c.Rows, Only(f.name))
			fmt.Fprintf(w, " %s |", cell(before.Mean, before.Refused))
		}
		fmt.Fprintln(w)
	}
}

// WriteWorst lists the worlds that lose calls, and then those furthest behind the loop or the ideal, or most refused.
func WriteWorst(w io.Writer, rows []Row, most int) {
	for _, order := range []struct {
		title string
		by    func(Row) float64
	}{
		{"Lost, repeated or early", func(r Row) float64 { return float64(r.Client.Lost + r.Client.Wrong) }},
		{"Furthest behind the loop", Row.overLoop},
		{"Jobs furthest from the ideal", func(r Row) float64 { return ifJob(r, r.Client.Ratio) }},
		{"Jobs most refused", func(r Row) float64 { return ifJob(r, r.Client.Refused) }},
	} {
		worst := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Family == Unlimited || order.by(r) == 0 })
		slices.SortStableFunc(worst, func(a, b Row) int { return cmp.Compare(order.by(b), order.by(a)) })
		if worst = worst[:min(most, len(worst))]; len(worst) > 0 {
			fmt.Fprintf(w, "\n%s:\n", order.title)
		}
		for _, r := range worst {
			fmt.Fprintln(w, r)
		}
	}
}

func ifJob(r Row, figure float64) float64 {
	if !IsJob(r.Family) {
		return 0
	}
	return figure
}

func (r Row) String() string {
	return fmt.Sprintf("-seed %d: %v (loop %v) [%s] %s", r.Seed, r.Client, r.Loop, r.Family, r.World)
}
