package client_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

func randomServer(random *rand.Rand, options testserver.Options) (*testserver.Server, client.Option) {
	bucket := testserver.Bucket{Capacity: 5 + random.IntN(100), PerSecond: 1 + 60*random.Float64()}
	window := testserver.Window{Limit: 10 + random.IntN(100), Length: time.Duration(1+random.IntN(30)) * time.Second, Kind: testserver.WindowKind(random.IntN(4))}
	switch random.IntN(7) {
	case 0:
		return testserver.NewKard(testserver.KardLimits{Floor: 20 + 80*random.Float64(), Burst: 20, Strict: random.IntN(2) == 0}, options), client.Kard()
	case 1:
		return testserver.NewIETF(window, options), nil
	case 2:
		return testserver.NewShopify(bucket, options), nil
	case 3:
		return testserver.NewSilent(bucket, options), nil
	case 4:
		return testserver.NewOpenAI(bucket, options), nil
	}
	return testserver.NewNoryo(bucket, options), client.Noryo()
}

// Whatever the limits, latency and faults: no write is applied twice, what the
// caller is told is true, no retry is early, and the client does not stall.
func TestWritesAreAccountedFor(t *testing.T) {
	const calls, workers = 200, 20
	for seed := range 40 * *seeds {
		virtually(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			chance := func() float64 { return 0.04 * random.Float64() }
			server, profile := randomServer(random, testserver.Options{
				Seed: seed, Latency: time.Duration(1+random.IntN(300)) * time.Millisecond,
				Faults: testserver.Faults{LoseReply: chance(), FailAfter: chance(), Fail: chance(), Hang: chance()},
			})
			hc := connect(t, server, profile, client.WithAttemptTimeout(time.Second))
			ideal, started := server.Ideal(testserver.Demand{Account: "unused", Calls: calls}), time.Now()

			var told [calls]error
			var bodies [calls]string
			var next atomic.Int64
			together(workers, func(int) {
				for n := next.Add(1) - 1; n < calls; n = next.Add(1) - 1 {
					req := sim.Job{URL: sim.KardURL}.Request(int(n))
					copied, _ := req.GetBody()
					body, _ := io.ReadAll(copied)
					bodies[n], told[n] = string(body), outcomeOf(hc, req)
				}
			})

			applied := map[string]int{}
			for _, write := range server.Ledger() {
				applied[write.Body]++
			}
			for n, err := range told {
				switch {
				case err == nil:
					assert.Equal(t, 1, applied[bodies[n]])
				case errors.Is(err, retry.ErrUnknown):
					assert.LessOrEqual(t, applied[bodies[n]], 1)
				default:
					t.Errorf("call %d was given up: %v", n, err)
				}
			}
			assert.Zero(t, server.Stats().Early)
			assert.Less(t, time.Since(started), 2*ideal+30*time.Second)
		})
	}
}

func outcomeOf(hc *http.Client, req *http.Request) error {
	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return client.ResponseError(resp)
}
