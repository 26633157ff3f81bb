package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Scenario is a job, a server, and the target that the client must meet.
type Scenario struct {
	Name    string
	Profile client.Option
	// Server gets a phase below one second, to vary where its clock ticks.
	Server func(options testserver.Options, phase time.Duration) *testserver.Server
	// Conditions go to the server. With no Latency, the seed picks one from 40 to 80 ms.
	Conditions testserver.Options
	Account    string
	// Before runs first and is not timed. Pause follows it.
	Before Job
	Pause  time.Duration
	Job    Job
	// Beside runs at the same time as Job, through the same client unless Apart. It is not timed.
	Beside Job
	Apart  bool
	// BesideAfter delays it, and BesideFails says that none of its calls can succeed.
	BesideAfter time.Duration
	BesideFails bool
	// Neighbour is the requests a second that another service makes on the key.
	Neighbour float64
	// Rival is how many workers keep reading from the key through a Loop. Their refusals are not counted.
	Rival int
	// RequestsPerCall, if set, lets the run send more than usual before it is cut off.
	RequestsPerCall int
	// Lifelike starts the server between two seconds of the wall clock, and gives
	// the ideal client the job's own workers. Otherwise it has any number.
	Lifelike bool
	// Baseline, if set, is run through evenpace, and its time stands for the ideal.
	Baseline *Scenario
	// Told is the true limit, for the benchmark's clients that have to be given one.
	Told testserver.Limit

	// The job may take MaxRatio times the ideal, plus Allowance, plus the Conditions' strays and outages.
	MaxRatio, MaxRefused float64
	Allowance            time.Duration
	// WritesMayFail accepts a failed write, where nothing shows that it is safe to resend.
	WritesMayFail bool
	// Also are further checks.
	Also []func(Result) error
}

// Run plays the scenario through the clients that connect builds over a base
// transport. The seed picks the round trip and the phase. It sleeps for as long
// as the job takes, so call it in virtual time.
func (s Scenario) Run(seed uint64, connect func(base http.RoundTripper) []*http.Client) Result {
	defer chance.FollowClock()()
	var baseline time.Duration
	if s.Baseline != nil {
		baseline = s.Baseline.Try(seed).Elapsed
	}
	server := s.start(seed)
	ctx, cutOff := context.WithCancel(context.Background())
	defer cutOff()
	calls := s.Before.Calls + s.Job.Calls + s.Beside.Calls
	base := &meter{Direct: testserver.Direct{Handler: server}, most: int64(cmp.Or(s.RequestsPerCall, requestsPerCall)*calls + spareRequests), cutOff: cutOff}
	clients := connect(base)

	s.Before.URL, s.Before.Name, s.Beside.Name = s.Job.URL, "before", "beside"
	result := Result{Writes: s.Before.Writes() + s.Job.Writes(), Calls: s.Job.Calls + s.Beside.Calls}
	result.Lost = s.Before.Play(ctx, clients...).Failed
	time.Sleep(s.Pause)

	result.Ideal, result.Obeyed, result.Best = s.ideal(server)
	result.Ideal = cmp.Or(baseline, result.Ideal)
	patience := idealsToWait*result.Ideal + result.Obeyed + spareTime
	if !s.BesideFails {
		patience += idealsToWait * server.Ideal(s.demand(s.Beside))
	}
	defer time.AfterFunc(patience, cutOff).Stop()

	var beside sync.WaitGroup
	besideClients := clients
	if s.Apart {
		besideClients = connect(base)
	}
	beside.Go(func() {
		time.Sleep(s.BesideAfter)
		result.Beside = s.Beside.Play(ctx, besideClients...)
	})
	stopOthers := s.startOthers(base.Direct)
	result.Started = time.Now()
	result.Job = s.Job.Play(ctx, clients...)
	stopOthers()
	beside.Wait()

	result.Elapsed, result.CutOff = result.Job.Took, ctx.Err() != nil
	if result.Lost += result.Job.Failed; !s.BesideFails {
		result.Lost, result.Writes = result.Lost+result.Beside.Failed, result.Writes+s.Beside.Writes()
	}
	if result.audit(server); s.Rival > 0 {
		result.Refused = int(base.turnedAway.Load())
	}
	return result
}

// Try is Run through one evenpace client with the scenario's Profile.
func (s Scenario) Try(seed uint64) Result {
	return s.Run(seed, func(base http.RoundTripper) []*http.Client {
		hc, err := client.Wrap(&http.Client{Transport: base}, s.Profile)
		if err != nil {
			panic(err)
		}
		return []*http.Client{hc}
	})
}

func (s Scenario) start(seed uint64) *testserver.Server {
	random := rand.New(rand.NewPCG(seed, 2))
	options := s.Conditions
	options.Seed = seed
	options.Latency = cmp.Or(options.Latency, 40*time.Millisecond+time.Duration(random.Int64N(int64(40*time.Millisecond))))
	phase := time.Duration(random.Int64N(int64(time.Second)))
	if s.Lifelike {
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
	}
	return s.Server(options, phase)
}

func (s Scenario) demand(job Job) testserver.Demand {
	// The ideal client makes as many calls as can succeed.
	job.Calls, job.Doomed = job.Calls-len(job.Doomed), nil
	demand := testserver.Demand{Account: s.Account, Calls: job.Calls, Offered: job.Offered, Burst: job.Burst}
	if s.Lifelike {
		demand.Workers, demand.Request = job.Workers, job.Request
	}
	return demand
}

// ideal returns the least time for the job, what obeying the strays and outages adds, and the best run that obeys them.
func (s Scenario) ideal(server *testserver.Server) (ideal, obeyed time.Duration, best testserver.Best) {
	demand := s.demand(s.Job)
	if demand.Others = s.Neighbour; s.Apart {
		demand.Others += s.Beside.Offered
	}
	best = server.Rehearse(demand)
	ideal, demand.Pauses = best.Took, slices.Concat(s.Conditions.Strays, s.Conditions.Outages)
	if len(demand.Pauses) == 0 {
		return ideal, 0, best
	}
	for _, pause := range demand.Pauses {
		obeyed += pause.Until - pause.From
	}
	best = server.Rehearse(demand)
	// A pause costs more than its length if it pushes calls past a fall in the limit.
	return ideal, max(obeyed, best.Took-ideal), best
}

// A run is cut off at these bounds, so that a client that collapses or hammers fails quickly.
const (
	idealsToWait    = 15
	spareTime       = 5 * time.Minute
	requestsPerCall = 3
	spareRequests   = 15_000
)

// meter is the clients' base transport.
type meter struct {
	testserver.Direct
	sent, turnedAway atomic.Int64
	most             int64
	cutOff           func()
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	if m.sent.Add(1) > m.most {
		m.cutOff()
	}
	if left, timed := req.Context().Value(departure{}).(*time.Time); timed {
		*left = time.Now()
	}
	resp, err := m.Direct.RoundTrip(req)
	if err == nil && resp.StatusCode != http.StatusOK {
		m.turnedAway.Add(1)
	}
	return resp, err
}
