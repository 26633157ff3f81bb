package stated

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestAReadingIsCarriedFromBothEnds(t *testing.T) {
	var sent Spending
	for i := range 2000 {
		sent.Add(limit.Instant(100+0.015*float64(i)), 0.1)
	}
	require.LessOrEqual(t, len(sent), maxTotals)
	least, most := sent.Carry(130, Reach{100, 130}, 100, 1, 5)
	assert.InDelta(t, 50, least, 1)
	assert.InDelta(t, 100, most, 1)
}
