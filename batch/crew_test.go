package batch_test

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/journal/journaltest"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// crew is the workers of one job in a database.
type crew struct {
	rig   *rig
	items []batch.Item
	db    *journaltest.Database
}

func newCrew(r *rig, items []batch.Item) *crew {
	r.config.Journal, r.config.Name = "", "night"
	return &crew{r, items, &journaltest.Database{Latency: time.Millisecond}}
}

type worker struct {
	link *journaltest.Link
	job  *batch.Job
	stop context.CancelFunc
	// wait returns what the run yielded.
	wait func() report
}

func (c *crew) start() *worker {
	w, r := &worker{link: c.db.Link("night")}, *c.rig
	r.config.Store = w.link.Store()
	ctx, stop := context.WithCancel(r.t.Context())
	opened, ended := make(chan struct{}), make(chan report, 1)
	go func() {
		ended <- r.gather(func(job *batch.Job) iter.Seq2[batch.Result, error] {
			w.job = job
			close(opened)
			return job.Run(ctx, stream(c.items))
		})
	}()
	<-opened
	w.stop, w.wait = stop, sync.OnceValue(func() report { return <-ended })
	return w
}

// kill cuts a worker off for good. Its requests in flight are applied, and never recorded.
func (w *worker) kill() {
	w.link.Break(false)
	w.stop()
}

func sentBy(got report) (sent int) {
	for _, result := range got.byID {
		if result.SentThisRun {
			sent++
		}
	}
	return sent
}

func (s *registry) times() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	times := map[string]int{}
	for _, bodies := range s.applied {
		for _, body := range bodies {
			times[body]++
		}
	}
	return times
}

func (s *registry) requireEachOnce(t *testing.T, items []batch.Item) {
	times := s.times()
	for _, item := range items {
		require.Equal(t, 1, times[string(item.Body)], item.ID)
	}
}

func TestWorkersShareAJobAndEachYieldsAllOfIt(t *testing.T) {
	for _, pack := range []*batch.Pack{nil, {Items: 5}} {
		synctest.Test(t, func(t *testing.T) {
			server := newRegistry()
			c, started := newCrew(newRig(t, server, client.WithRate(20, 1)), numbered(600)), time.Now()
			c.rig.config.Pack = pack
			requests := 600
			if pack != nil {
				requests /= pack.Items
			}
			workers := []*worker{c.start(), c.start(), c.start()}
			for _, w := range workers {
				got := w.wait()
				require.NoError(t, got.err)
				assert.Equal(t, 600, got.counts[batch.Done])
				assert.InDelta(t, 200, sentBy(got), 50)
			}
			server.requireEachOnce(t, c.items)
			assert.LessOrEqual(t, server.requests, requests+3, "packs stay full")
			assert.Less(t, time.Since(started).Seconds(), float64(requests)/60*1.1+0.6)
		})
	}
}

func TestWorkersKeepOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		c := newCrew(newRig(t, server, unpaced()), versions(20, 10, http.MethodPut))
		first, second := c.start(), c.start()
		time.Sleep(300 * time.Millisecond)
		third := c.start()
		first.stop()
		first.wait()
		assert.Equal(t, 200, second.wait().counts[batch.Done])
		assert.Equal(t, 200, third.wait().counts[batch.Done])
		server.requireInOrder(t, 20, 10)
	})
}

func TestADeadWorkersItemsAreUnknownOnlyIfTheyHadLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		c := newCrew(newRig(t, server, client.WithRate(50, 1)), numbered(300))
		dying, surviving := c.start(), c.start()
		time.Sleep(time.Second)
		dying.kill()
		killed, got := time.Now(), surviving.wait()
		assert.InDelta(t, journal.Lease.Seconds(), time.Since(killed).Seconds(), 1)
		assert.InDelta(t, 6, got.counts[batch.Unknown], 5)
		assert.Equal(t, 300, got.counts[batch.Done]+got.counts[batch.Unknown])
		server.requireEachOnce(t, c.items)
		assert.ErrorIs(t, dying.wait().err, context.Canceled)
	})
}

func TestAnswersThatComeWhileTheDatabaseIsAwayAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		c := newCrew(newRig(t, server, client.WithRate(50, 1)), numbered(300))
		w := c.start()
		time.Sleep(time.Second)
		w.link.Break(false)
		time.Sleep(time.Second)
		applied := len(server.times())
		time.Sleep(time.Minute)
		assert.Len(t, server.times(), applied)
		assert.Contains(t, w.job.Wait().Reason, "the database is away")
		w.link.Mend()
		assert.Equal(t, 300, w.wait().counts[batch.Done])
		server.requireEachOnce(t, c.items)
	})
}

func TestAResendOnTheUsersWordHappensOnceAmongWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newRegistry()
		server.status = func(string) int { return http.StatusUnprocessableEntity }
		c := newCrew(newRig(t, server, unpaced()), numbered(30))
		c.start().wait()
		c.rig.config.Resend = resendAll
		for _, w := range []*worker{c.start(), c.start(), c.start()} {
			assert.Equal(t, 30, w.wait().counts[batch.Rejected])
		}
		assert.Equal(t, 60, server.requests)
	})
}

// Workers come, go, die and lose the database at random. Where keys are honoured
// every item ends done, and elsewhere none is applied twice or falsely done.
func TestWorkersNeverRepeatOrMisreportAnItem(t *testing.T) {
	for seed := range uint64(*crewSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { testChaos(t, seed) }) })
	}
}

func testChaos(t *testing.T, seed uint64) {
	random, keys, packed := rand.New(rand.NewPCG(seed, 17)), seed%2 == 1, seed%4 >= 2
	options, faulty := []client.Option{client.WithRate(20, 5)}, testserver.Options{Seed: seed, Latency: 100 * time.Millisecond, Faults: testserver.Faults{LoseReply: 0.01}}
	server := testserver.NewKard(testserver.KardLimits{Floor: 1e5}, faulty)
	if keys {
		server, options = testserver.NewNoryo(testserver.Bucket{Capacity: 10, PerSecond: 30}, faulty), append(options, client.WithKeysHonored())
	}
	c := newCrew(newRig(t, server, options...), numbered(300))
	if packed {
		c.rig.config.Pack = &batch.Pack{Items: 2}
	}
	all := []*worker{c.start(), c.start()}
	live := []int{0, 1}
	for range 8 {
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		pick := random.IntN(len(live))
		switch w := all[live[pick]]; random.IntN(4) {
		case 0:
			w.link.Break(random.IntN(2) == 0)
			time.Sleep(time.Duration(random.IntN(25)) * time.Second)
			w.link.Mend()
			continue
		case 1:
			w.stop()
		default:
			w.kill()
		}
		all, live[pick] = append(all, c.start()), len(all)
	}
	for _, w := range all {
		w.wait()
	}

	got, applied := c.start().wait(), ""
	require.NoError(t, got.err)
	for _, write := range server.Ledger() {
		applied += write.Body
	}
	for _, item := range c.items {
		times := strings.Count(applied, string(item.Body))
		if outcome := got.byID[item.ID].Outcome; outcome == batch.Unknown && !keys {
			require.LessOrEqual(t, times, 1, item.ID)
		} else {
			require.Equal(t, batch.Done, outcome, "%+v", got.byID[item.ID])
			require.Equal(t, 1, times, item.ID)
		}
	}
}

var crewSeeds = flag.Int("crew-seeds", 4, "how many jobs to draw for workers that come and go")
