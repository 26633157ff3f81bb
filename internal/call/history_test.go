package call

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALoneCallWaitsEverLonger(t *testing.T) {
	var h History
	h.Refused(1000, 7)
	assert.Zero(t, h.Refused(1030, 7))
	assert.Zero(t, h.NotBefore, "its own backoff is enough so far")
	h.Refused(2000, 7)
	assert.Greater(t, float64(h.NotBefore), 2200.0)

	assert.Equal(t, 1, h.Refused(3000, 8), "another was answered")
	h.Refused(3030, 8)
	assert.Less(t, float64(h.NotBefore), 3000.0, "which starts the count again")
}
