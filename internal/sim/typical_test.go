package sim

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTypical(t *testing.T) {
	// Each character is a run, and an x misses.
	for runs, met := range map[string]bool{".": true, "x..": true, "x.xx...": true, "xxxx": false, "x.x.x.x": false} {
		made := 0
		err := Typical(func() error {
			if made++; runs[made-1] == 'x' {
				return errors.New("too slow")
			}
			return nil
		})
		assert.Equal(t, met, err == nil, runs)
		assert.Len(t, runs, made)
	}
}
