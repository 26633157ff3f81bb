package client_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// Whatever the limiter and its nuisances, a job takes at most 1.5 times its ideal
// plus the waits that it had to obey, and the rate is back two minutes after a nuisance.
func TestThePacerNeverCollapses(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	const few = 8
	draws := uint64(few)
	if flagGiven("seeds") {
		draws = *seeds
	}
	for n := range draws {
		seed := *firstSeed + n
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			holdTo(t, sim.Draw(seed), seed)
		})
	}
}

func flagGiven(name string) (given bool) {
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	return given
}
