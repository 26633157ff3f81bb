package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/sim"
)

func overloads() []sim.Overload {
	return append([]sim.Overload{sim.KardOverload()}, sim.Overloads(3, 15)...)
}

// servedByBoth is how the same calls fared through bare net/http and through evenpace.
type servedByBoth struct{ Bare, Ours sim.Served }

func (b *bench) overload() error {
	b.paragraph("## Overload with deadlines")
	b.tableHead("Server", "Calls", "net/http: succeeded, refused, unknown", "evenpace: succeeded, refused, unknown", "Met")
	defer b.endBlock()
	cell := func(s sim.Served) string {
		return fmt.Sprintf("%s; %s; %s", grouped(s.Succeeded), grouped(s.Refused), grouped(s.Unknown))
	}
	for _, o := range overloads() {
		if !b.match.MatchString(o.Name) {
			continue
		}
		var served servedByBoth
		if err := ask(overloadRole, simulation{Job: o.Name, Seed: b.seed}, &served); err != nil {
			return err
		}
		b.row(o.Name, grouped(served.Ours.Calls), cell(served.Bare), cell(served.Ours), b.verdict(served.Ours.Check(served.Bare) == nil))
	}
	return nil
}

func (s simulation) playOverload() (servedByBoth, error) {
	all := overloads()
	i := slices.IndexFunc(all, func(o sim.Overload) bool { return o.Name == s.Job })
	if i < 0 {
		return servedByBoth{}, fmt.Errorf("there is no overload %q", s.Job)
	}
	defer chance.FollowClock()()
	bare := func(base http.RoundTripper) []*http.Client { return []*http.Client{{Transport: base}} }
	ours := func(base http.RoundTripper) []*http.Client {
		return []*http.Client{paced(setting{base: base, options: all[i].Profile})}
	}
	return servedByBoth{all[i].Run(s.Seed, bare), all[i].Run(s.Seed, ours)}, nil
}
