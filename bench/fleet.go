package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const (
	fleetLatency = 60 * time.Millisecond
	redisOutage  = 3 * time.Second
	// maxRefusedInTrouble is the target for a job that loses a worker or Redis.
	maxRefusedInTrouble = 0.02
)

var fleetTarget = target{1.10, 0.005}

type provider string

const (
	kard  provider = "Kard"
	noryo provider = "Noryo"
)

func (p provider) profile() client.Option {
	if p == kard {
		return client.Kard()
	}
	return client.Noryo()
}

func (p provider) serve() (server *testserver.Server, path string) {
	options := testserver.Options{Latency: fleetLatency, Seed: rand.Uint64()}
	if p == kard {
		return testserver.NewKard(testserver.KardLimits{Phase: rand.N(time.Second)}, options), "/v2/issuers/" + sim.Account + "/transactions"
	}
	return testserver.NewNoryo(testserver.NoryoSandbox, options), "/items"
}

// fleetJob is one batch shared out between processes.
type fleetJob struct {
	provider                  provider
	calls, workers, processes int
	withoutRedis              bool
	// troubled kills a worker, and later restarts Redis.
	troubled bool
}

func (j fleetJob) name() string {
	name := fmt.Sprintf("%s, %d processes", j.provider, j.processes)
	switch {
	case j.withoutRedis:
		return name + ", no Redis"
	case j.troubled:
		return name + ", one killed and Redis restarted"
	}
	return name
}

func (j fleetJob) variants() []fleetJob {
	j.processes = 8
	jobs := slices.Repeat([]fleetJob{j}, 4)
	jobs[0].processes, jobs[2].withoutRedis, jobs[3].troubled = 4, true, true
	return jobs
}

func (b *bench) fleet() error {
	b.paragraph("## Fleets")
	if findProgram("redis-server") == "" {
		b.paragraph("redis-server is not installed, so this section is skipped.")
		return nil
	}
	kardJob := fleetJob{provider: kard, calls: 20_000, workers: 256}
	noryoJob := fleetJob{provider: noryo, calls: 600, workers: 96}
	b.paragraph("Real processes take rows from one queue, and POST them to one Kard issuer (%s rows, %d at a time) or one Noryo sandbox key (%d rows, %d at a time) "+
		"with a round trip of about %v. Each job has its own server and its own redis-server. "+
		"A worker is killed a third of the way through, and the rows that it held go back on the queue under the same keys. "+
		"Kard ignores keys, so those that were in flight are applied twice; no other row may be. "+
		"Redis is killed halfway through, and comes back empty after %v. Rows lost or applied twice are read from the server's ledger.",
		grouped(kardJob.calls), kardJob.workers, noryoJob.calls, noryoJob.workers, fleetLatency, redisOutage)
	b.tableHead("Job", "Ideal", "Time over ideal", "Refused", "Lost", "Applied twice", "Left Redis, rejoined", "Target", "Met")
	defer b.endBlock()
	// Kard's jobs reach a thousand requests a second. Noryo's mostly wait.
	if err := b.fleetJobs(kardJob.variants(), 2); err != nil {
		return err
	}
	return b.fleetJobs(noryoJob.variants(), 4)
}

func (b *bench) fleetJobs(jobs []fleetJob, atOnce int) error {
	jobs = slices.DeleteFunc(jobs, func(j fleetJob) bool { return !b.match.MatchString(j.name()) || j.withoutRedis && !b.withPeers })
	results := make([]fleetResult, len(jobs))
	var runs errgroup.Group
	runs.SetLimit(atOnce)
	for i, job := range jobs {
		runs.Go(func() (err error) {
			results[i], err = job.run()
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	for i, job := range jobs {
		r := results[i]
		b.traceSeconds(job.name(), r.History)
		goal, met, rejoined := "", "", ""
		if !job.withoutRedis {
			var isMet bool
			goal, isMet = job.judge(r)
			met, rejoined = b.verdict(isMet), fmt.Sprintf("%d, %d", r.events[storeLost], r.events[storeBack])
		}
		b.row(job.name(), seconds(r.Ideal), fmt.Sprintf("%.3f", r.Ratio()), percent(r.RefusedShare()),
			strconv.Itoa(r.Lost), strconv.Itoa(r.Repeated), rejoined, goal, met)
	}
	return nil
}

func (j fleetJob) judge(r fleetResult) (goal string, met bool) {
	intact := r.Lost == 0 && r.events[rowFailed] == 0 && r.Repeated == r.excused
	if j.troubled {
		return fmt.Sprintf("none lost, %g%%", 100*maxRefusedInTrouble), intact && r.RefusedShare() <= maxRefusedInTrouble
	}
	return fleetTarget.String(), intact && r.Ratio() <= fleetTarget.ratio && r.RefusedShare() <= fleetTarget.refused
}
