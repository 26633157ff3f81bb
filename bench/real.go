package main

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const realWorkers = 32

var realTarget = target{1.10, 0.02}

// realJob is a job against a limiter that others wrote.
type realJob struct {
	name  string
	limit toldLimit
	calls int
	// nginxStatus is nginx's answer to a refused request. Zero means httprate.
	nginxStatus int
}

var realJobs = []realJob{
	{"httprate, 50 a second", toldLimit{count: 50, per: time.Second}, 1300, 0},
	{"httprate, 200 in 10 s", toldLimit{count: 200, per: 10 * time.Second}, 800, 0},
	{"nginx, 50 a second, burst 20, bare 503 named as a refusal", bucketOf(20, 50), 1270, http.StatusServiceUnavailable},
	{"nginx, 150 a second, burst 50, 429", bucketOf(50, 150), 3800, http.StatusTooManyRequests},
}

// ideal is the least time that the limiter allows. nginx's burst comes on top
// of its rate. httprate's first window starts with the job and is no head
// start, because it only begins to fade once it is over.
func (j realJob) ideal() time.Duration {
	paced := j.calls
	if j.limit.shape == tokenBucket {
		paced -= j.limit.count
	}
	return j.limit.per * time.Duration(paced) / time.Duration(j.limit.count)
}

func (b *bench) realLimiters() error {
	b.paragraph("## Real limiters, real clock")
	b.paragraph("POSTs from %d workers over loopback, to go-chi/httprate and to nginx's `limit_req` with `nodelay`. "+
		"The clients run side by side, each against a limiter of its own, which counts the refusals. "+
		"The ideal is the calls over the configured rate, after nginx's burst has gone at once. "+
		"The told peers keep 2%% below httprate's limit.", realWorkers)
	hasNginx := findProgram("nginx") != ""
	if !hasNginx {
		b.paragraph("nginx is not installed, so its jobs are skipped.")
	}
	table := b.startComparison()
	defer table.end()
	for _, job := range realJobs {
		if !b.match.MatchString(job.name) || job.nginxStatus != 0 && !hasNginx {
			continue
		}
		scores := make([]score, len(b.contenders()))
		var runs errgroup.Group
		var ourHistory []testserver.Second
		for i, c := range b.contenders() {
			runs.Go(func() error {
				s, history, err := job.run(c)
				if scores[i] = s; i == 0 {
					ourHistory = history
				}
				return err
			})
		}
		if err := runs.Wait(); err != nil {
			return err
		}
		b.traceSeconds(job.name, ourHistory)
		ours := scores[0]
		met := ours.Abandoned == 0 && ours.Ratio <= realTarget.ratio && ours.Refused < realTarget.refused
		table.add(job.name+", "+grouped(job.calls)+" calls", job.ideal(), realTarget, met, scores)
	}
	return nil
}

func (j realJob) start() (runningLimiter, error) {
	if j.nginxStatus == 0 {
		return startHTTPRate(j.limit), nil
	}
	return startNginx(j.limit, j.nginxStatus)
}

func (j realJob) run(c contender) (score, []testserver.Second, error) {
	limiter, err := j.start()
	if err != nil {
		return score{}, nil, err
	}
	given := setting{base: newPool(), limit: j.limit}
	if j.limit.shape != tokenBucket {
		// A sliding window refuses some of an even rate that is exactly its limit.
		given.limit.per += j.limit.per / 50
	}
	if j.nginxStatus == http.StatusServiceUnavailable {
		given.options = client.WithRefusalStatus(j.nginxStatus)
	}
	started := time.Now()
	abandoned := sim.Job{Calls: j.calls, Workers: realWorkers, URL: limiter.url}.Run(c.connect(given))
	elapsed := time.Since(started)
	decisions, err := limiter.stop()
	if err != nil {
		return score{}, nil, err
	}

	var history []testserver.Second
	refused := 0
	for _, d := range decisions {
		second := max(0, int(d.at.Sub(started)/time.Second))
		for len(history) <= second {
			history = append(history, testserver.Second{Allowed: j.limit.perSecond()})
		}
		history[second].Requests++
		if d.refused {
			history[second].Refused++
			refused++
		}
	}
	if admitted := len(decisions) - refused; admitted != j.calls-abandoned {
		return score{}, nil, fmt.Errorf("%s: %s finished %d calls, but the limiter admitted %d", j.name, c.name, j.calls-abandoned, admitted)
	}
	return score{elapsed.Seconds() / j.ideal().Seconds(), float64(refused) / float64(j.calls), abandoned}, history, nil
}
