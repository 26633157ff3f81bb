package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarksBoundTheRefill(t *testing.T) {
	// 20 were left, and 10 are after ten seconds and 60 requests.
	marks := Marks{{Early: 0, Late: 0.1, Low: 20, High: 21}}
	low, high := marks.bounds(Mark{Early: 10, Late: 10.1, Low: 70, High: 71})
	assert.InDelta(t, 49/10.1, low, 0.001)
	assert.InDelta(t, 51/9.9, high, 0.001)
}
