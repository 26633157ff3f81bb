package storetest

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/throttle"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// prioritized gives all of a member's calls one priority.
func prioritized(member *http.Client, priority throttle.Priority) *http.Client {
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		return member.Transport.RoundTrip(req.WithContext(throttle.WithPriority(req.Context(), priority)))
	})}
}

// service is a process that makes calls at random moments, and notes how long
// each waits before it first leaves.
type service struct {
	member *http.Client
	calls  sync.WaitGroup
	mu     sync.Mutex
	waits  []time.Duration
}

type leftKey struct{}

func newService(t *testing.T, n *network, base http.RoundTripper, priority throttle.Priority, profile client.Option) *service {
	return &service{member: prioritized(n.member(t, roundTripper(func(req *http.Request) (*http.Response, error) {
		req.Context().Value(leftKey{}).(func())()
		return base.RoundTrip(req)
	}), profile), priority)}
}

// run makes reads until ctx ends.
func (s *service) run(ctx context.Context, t *testing.T, url string, perSecond float64) {
	random, reads := rand.New(rand.NewPCG(*seed, 3)), sim.Job{URL: url, Name: "service", Reads: 10}
	for call := 0; ctx.Err() == nil; call++ {
		made := time.Now()
		left := sync.OnceFunc(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.waits = append(s.waits, time.Since(made))
		})
		s.calls.Go(func() {
			assert.True(t, sim.Succeeds(s.member, reads.Request(call).WithContext(context.WithValue(t.Context(), leftKey{}, left))))
		})
		// Gaps of a tenth to nineteen tenths of the mean.
		time.Sleep(time.Duration((0.1 + 1.8*random.Float64()) / perSecond * float64(time.Second)))
	}
}

func urgentBeside(batch sim.Scenario, perSecond float64) scenario {
	return beside(batch, throttle.Urgent, perSecond)
}

// beside runs a background batch in one process and a service in another.
func beside(batch sim.Scenario, priority throttle.Priority, perSecond float64) scenario {
	return func(t *testing.T, n *network) {
		ctx, stop := context.WithCancel(t.Context())
		var other *service
		// The ideal time allows for the service's calls, which are made here instead.
		batch.Apart, batch.Beside.Offered = true, perSecond
		result := batch.Run(*seed, func(base http.RoundTripper) []*http.Client {
			if other == nil {
				other = newService(t, n, base, priority, batch.Profile)
				other.calls.Go(func() { other.run(ctx, t, batch.Job.URL, perSecond) })
			}
			return []*http.Client{prioritized(n.member(t, base, batch.Profile), throttle.Background)}
		})
		stop()
		other.calls.Wait()

		slices.Sort(other.waits)
		prompt, _ := slices.BinarySearch(other.waits, 250*time.Millisecond)
		t.Logf("%s: %v; %d of %d prompt, median %v, longest %v", t.Name(), result, prompt, len(other.waits),
			other.waits[len(other.waits)/2].Round(time.Millisecond), slices.Max(other.waits).Round(time.Millisecond))
		assert.GreaterOrEqual(t, float64(prompt), 0.99*float64(len(other.waits)), "calls that waited under 250 ms")
		assert.NoError(t, batch.Check(result))
	}
}
