package throttle_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle"
)

func TestPacesAloneAsForecast(t *testing.T) {
	for name, config := range map[string]throttle.Config{
		"a rate":    {Rate: 50, Burst: 10},
		"a ramp":    {Ramp: throttle.KardRamp()},
		"a ceiling": {Ramp: throttle.KardRamp(), MaxRate: 120},
		"no limit":  {},
	} {
		synctest.Test(t, func(t *testing.T) {
			pacer, err := throttle.New(&gate{}, config)
			require.NoError(t, err)
			forecast, started := pacer.Forecast(1000), time.Now()
			for range 1000 {
				visit(pacer, "api.test")
			}
			assert.InDelta(t, forecast.Seconds(), time.Since(started).Seconds(), 0.1, name)
			assert.Equal(t, name == "no limit", forecast == 0, name)
		})
	}
}

func TestAnInvalidFieldIsNamed(t *testing.T) {
	for field, config := range map[string]throttle.Config{
		"MaxRate":         {MaxRate: math.NaN()},
		"Burst":           {Rate: 1},
		"Ramp.Floor":      {Ramp: throttle.Ramp{Growth: 1}},
		"RefusalStatuses": {RefusalStatuses: []int{200}},
	} {
		_, err := throttle.New(nil, config)
		assert.ErrorContains(t, err, field)
	}
}
