package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/text/language"
	localized "golang.org/x/text/message"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

func (b *bench) paragraph(format string, args ...any) { fmt.Fprintf(b.out, format+"\n\n", args...) }

func (b *bench) row(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

func (b *bench) tableHead(names ...string) {
	b.row(names...)
	fmt.Fprintln(b.out, strings.Repeat("|---", len(names))+"|")
}

func (b *bench) endBlock() { fmt.Fprintln(b.out) }

// verdict tallies a target, and returns its cell.
func (b *bench) verdict(met bool) string {
	if met {
		b.met++
		return "yes"
	}
	b.missed++
	return "**NO**"
}

func (b *bench) traceSeconds(name string, history []testserver.Second) {
	fmt.Fprintf(b.trace, "%s, sent/refused/allowed in each second:\n", name)
	for _, second := range history {
		fmt.Fprintf(b.trace, " %d/%d/%.0f", second.Requests, second.Refused, second.Allowed)
	}
	fmt.Fprintln(b.trace)
}

func percent(share float64) string {
	switch {
	case share == 0:
		return "0"
	case share < 0.0001:
		return "<0.01%"
	case share < 0.1:
		return fmt.Sprintf("%.2f%%", 100*share)
	}
	return grouped(int(math.Round(100*share))) + "%"
}

// grouped writes a count with commas between the thousands.
func grouped(count int) string { return localized.NewPrinter(language.English).Sprint(count) }

func seconds(d time.Duration) string {
	if d >= 1000*time.Second {
		return grouped(int(math.Round(d.Seconds()))) + " s"
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// target is the most that a job may take over the ideal, and the most refusals for each call.
type target struct{ ratio, refused float64 }

func (t target) String() string {
	return fmt.Sprintf("%.2f, %.3g%%", t.ratio, 100*t.refused)
}
