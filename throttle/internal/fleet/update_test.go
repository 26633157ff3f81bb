package fleet

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

var everyModel = limit.Config{
	Ramp: limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: 1},
	Rate: 500, Burst: 50, MaxRate: 800, WaitLimit: 900,
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	_, err := (&visit{config: everyModel, need: need{queued: 1}, most: 100}).apply(0, []byte(`{"Version":3,"Limits":"of another shape"}`))
	assert.ErrorContains(t, err, "format 3")
}

func TestStoredPauseHoldsANewcomer(t *testing.T) {
	stored, err := os.ReadFile("../ledger/testdata/ledger-v1.json")
	require.NoError(t, err)
	granted, err := (&visit{id: "newcomer", config: everyModel, need: need{queued: 1}, most: 100}).apply(1798000003.75, stored)
	require.NoError(t, err)
	assert.Zero(t, granted.permits)
	assert.InDelta(t, 29, float64(granted.wait), 0.01, "what is left of the stored pause")
}

func TestDamagedStateIsReplaced(t *testing.T) {
	granted, err := (&visit{config: everyModel, need: need{queued: 1}, most: 100}).apply(100, []byte("garbage"))
	require.NoError(t, err)
	assert.Equal(t, 1, granted.permits)
}

func TestClockNeverRunsBackwards(t *testing.T) {
	v := visit{config: everyModel, need: need{queued: 10}, most: 100}
	first, err := v.apply(1000, nil)
	require.NoError(t, err)
	afterFailover, err := v.apply(400, first.encoded)
	require.NoError(t, err)
	later, err := v.apply(401, afterFailover.encoded)
	require.NoError(t, err)
	assert.Equal(t, []limit.Instant{1000, 1001}, []limit.Instant{afterFailover.ledger.Clock, later.ledger.Clock})
}
