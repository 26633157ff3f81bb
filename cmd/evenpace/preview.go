package main

import (
	"fmt"

	"github.com/evenpace-go/evenpace/batch"
)

const previewed = 3

// preview is --dry-run.
func (r *runner) preview(standing *tally) error {
	toSend, out := r.flags.toSend(standing.pending), r.console.out
	var current batch.Item
	watched := func(yield func(batch.Item, error) bool) {
		for item, err := range r.items() {
			if current = item; !yield(item, err) {
				return
			}
		}
	}
	shown := 0
	for result, err := range r.job.Review(watched) {
		if err != nil {
			return err
		}
		if shown == min(toSend, previewed) {
			break
		}
		if result.Pending {
			shown++
			fmt.Fprintf(out, "# line %d, id %s\n%s\n", result.Line, result.ID, r.recipe.Describe(current, r.flags.api.TokenURL != ""))
		}
	}
	fmt.Fprintf(out, "%s.\nA run would send %s", standing, count(toSend, "request"))
	if toSend > 0 {
		fmt.Fprintf(out, " in about %s, at the limit known before the first answer", roughly(r.api.Paced.Forecast(toSend)))
	}
	fmt.Fprintln(out, ". Nothing was sent.")
	return nil
}
