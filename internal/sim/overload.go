package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

// Overload is live traffic above a server's limit. POSTs come at random moments,
// whatever became of the earlier ones, and each has a deadline.
type Overload struct {
	Name    string
	Profile client.Option
	URL     string
	Server  func(testserver.Options) *testserver.Server
	// PerSecond calls are made on average, for Length.
	PerSecond float64
	Length    time.Duration
	// RoundTrip and Deadline are means. Each varies by half.
	RoundTrip, Deadline time.Duration
}

// Served is how the calls of an Overload ended. A write is Unknown if it may
// have been applied and its caller had no answer.
type Served struct{ Calls, Succeeded, Unknown, Refused int }

func (s Served) String() string {
	return fmt.Sprintf("%d of %d succeeded, %d unknown, %d refusals", s.Succeeded, s.Calls, s.Unknown, s.Refused)
}

// KardOverload is 300 calls a second for a minute on a cold issuer.
func KardOverload() Overload {
	return Overload{
		Name: "Kard", Profile: client.Kard(), URL: KardURL,
		Server:    func(o testserver.Options) *testserver.Server { return testserver.NewKard(testserver.KardLimits{}, o) },
		PerSecond: 300, Length: time.Minute, RoundTrip: 150 * time.Millisecond, Deadline: 2 * time.Second,
	}
}

// Overloads is each kind of server at that many times what it allows at first,
// with deadlines of that many round trips.
func Overloads(times, trips float64) []Overload {
	const roundTrip = 100 * time.Millisecond
	silent := testserver.Bucket{Capacity: 20, PerSecond: 50}
	kard, unprofiled := KardOverload(), KardOverload()
	unprofiled.Name, unprofiled.Profile = "Kard with no profile", nil
	kard.PerSecond, unprofiled.PerSecond = 100, 100
	all := []Overload{kard, unprofiled, {
		Name: "Noryo", Profile: client.Noryo(), URL: NoryoURL, PerSecond: testserver.NoryoSandbox.PerSecond, Length: 2 * time.Minute,
		Server: func(o testserver.Options) *testserver.Server { return testserver.NewNoryo(testserver.NoryoSandbox, o) },
	}, {
		Name: "a silent limit", URL: OtherURL, PerSecond: silent.PerSecond, Length: time.Minute,
		Server: func(o testserver.Options) *testserver.Server { return testserver.NewSilent(silent, o) },
	}}
	for i := range all {
		o := &all[i]
		o.Name = fmt.Sprintf("%s, %g times over, %g trips", o.Name, times, trips)
		o.PerSecond, o.RoundTrip, o.Deadline = times*o.PerSecond, roundTrip, time.Duration(trips*float64(roundTrip))
	}
	return all
}

// Run shares the calls out between the clients that connect builds over a base
// transport. One seed gives every client the same calls. Call it in virtual time.
func (o Overload) Run(seed uint64, connect func(base http.RoundTripper) []*http.Client) (served Served) {
	server := o.Server(testserver.Options{Latency: o.RoundTrip, Seed: seed, NoLedger: true})
	clients, job := connect(testserver.Direct{Handler: server}), Job{URL: o.URL}
	random := rand.New(rand.NewPCG(seed, 3))
	var mu sync.Mutex
	var calls sync.WaitGroup
	for end := time.Now().Add(o.Length); time.Now().Before(end); served.Calls++ {
		time.Sleep(time.Duration(random.ExpFloat64() / o.PerSecond * float64(time.Second)))
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration((0.5+random.Float64())*float64(o.Deadline)))
		hc, req := clients[random.IntN(len(clients))], job.request(ctx, served.Calls)
		calls.Go(func() {
			defer cancel()
			err := outcome(hc, req)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				served.Succeeded++
			} else if !errors.Is(err, errStatus) && !errors.Is(err, retry.ErrNotSent) {
				served.Unknown++
			}
		})
	}
	calls.Wait()
	served.Refused = server.Stats().Refused
	return served
}

// Check returns how a client misses the target, given what bare net/http did with the same calls.
func (s Served) Check(bare Served) error {
	const leastOfBare, mostUnknown = 0.95, 0.002
	if float64(s.Succeeded) < leastOfBare*float64(bare.Succeeded) || float64(s.Unknown) > mostUnknown*float64(s.Calls) {
		return fmt.Errorf("%v; with bare net/http, %v", s, bare)
	}
	return nil
}
