// Package worlds generates servers and jobs from seeds, and scores the client
// on them against the ideal client and beside a retry loop.
//
// A world belongs to a family, which is the trait that it was drawn for, and
// may have others as well. The client is given no option but a wait limit.
package worlds

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// World is a server and a job.
type World struct {
	Seed   uint64
	Family string
	// Notes say in words what was drawn.
	Notes      []string
	Rules      testserver.Rules
	Conditions testserver.Options
	Job        sim.Job
	// Clients share the job's workers, and no store. Zero means one.
	Clients int
	// Rival is how many workers of a retry loop spend the same limit.
	Rival int
}

func (w World) String() string {
	return fmt.Sprintf("%s; %v; %d calls (%d%% GETs), %d workers, round trip %v",
		strings.Join(w.Notes, "; "), w.Rules.Style, w.Job.Calls, 10*w.Job.Reads, w.Job.Workers, w.Conditions.Latency)
}

// mostRequestsPerCall cuts off a client that hammers.
const mostRequestsPerCall = 30

// Play runs the job through clients whose transports wrap builds. Call it in virtual time.
func (w World) Play(wrap func(World, http.RoundTripper) http.RoundTripper) sim.Result {
	s := sim.Scenario{
		Conditions: w.Conditions, Job: w.Job, Rival: w.Rival, Lifelike: true, RequestsPerCall: mostRequestsPerCall,
		Server: func(options testserver.Options, _ time.Duration) *testserver.Server {
			return testserver.New(w.Rules, options)
		},
	}
	s.Job.URL = sim.OtherURL
	return s.Run(w.Seed, func(base http.RoundTripper) (clients []*http.Client) {
		for range max(1, w.Clients) {
			clients = append(clients, &http.Client{Transport: wrap(w, base)})
		}
		return clients
	})
}

// Evenpace is the client, with a wait limit that covers the world's longest window.
func Evenpace(w World, base http.RoundTripper) http.RoundTripper {
	waitLimit := 15 * time.Minute
	for _, limit := range append([]testserver.Limit{w.Rules.Limit}, w.Rules.Unstated...) {
		if window, isWindow := limit.(testserver.Window); isWindow {
			waitLimit = max(waitLimit, 2*window.Length)
		}
	}
	transport, err := client.NewTransport(base, client.WithWaitLimit(waitLimit))
	if err != nil {
		panic(err)
	}
	return transport
}

// Loop is the retry loop that the client is compared with.
func Loop(_ World, base http.RoundTripper) http.RoundTripper { return sim.Loop{Base: base} }
