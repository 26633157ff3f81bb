package admit

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// heard returns the causes that OnHold was told of during a test.
func heard(t *testing.T, test func(*bench)) (causes []limit.Cause) {
	onBench(t, Config{OnHold: func(s State) { causes = append(causes, s.HeldBy) }}, func(b *bench) {
		test(b)
		b.running.Wait()
		synctest.Wait()
	})
	return causes
}

func TestNewsOfAHold(t *testing.T) {
	bursts := func(calls int, gap time.Duration, claim Claim) func(*bench) {
		return func(b *bench) {
			for range 3 {
				b.queue(calls, claim)
				b.running.Wait()
				time.Sleep(gap)
			}
		}
	}
	fast, slow := atRate("", 10, Everything), atRate("", 0.01, Everything)
	assert.Empty(t, heard(t, bursts(5, 500*time.Millisecond, fast)), "short queues")
	assert.Equal(t, []limit.Cause{limit.ByRate}, heard(t, bursts(100, 5*time.Second, fast)), "one cause")
	assert.Equal(t, []limit.Cause{limit.ByRate, "", limit.ByRate, "", limit.ByRate}, heard(t, bursts(2, 5*time.Minute, slow)), "long waits, and calm between")
}

func TestALimitThatDoublesIsNews(t *testing.T) {
	ramp := Claim{Name: Name{Host: "api.test"}, Role: Everything, Rules: &Rules{Limits: &limit.Config{Ramp: limit.RampRule{Floor: 10, MinStep: 1, Period: 1}}}}
	// From 11 a second, it passes 22 after 12 seconds, and is looked at every five.
	assert.Equal(t, []limit.Cause{limit.ByRamp, limit.ByRamp}, heard(t, func(b *bench) { b.queue(500, ramp) }))
}

func TestBusyLeavesOutIdleScopes(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		for range 4 {
			b.call("", attemptOn(atRate("held", 1, Bans), atRate("idle", 1000, Quotas), atRate("idle too", 1000, 0)))
			time.Sleep(10 * time.Millisecond)
		}
		b.running.Go(func() { b.trip(attemptOn(atRate("flying", 1, Everything)), 1, answered) })
		synctest.Wait()
		queued := map[string]int{}
		for _, s := range b.Busy() {
			queued[s.Scope] = s.Queued
		}
		assert.Equal(b.t, map[string]int{"api.test#held": 3, "api.test#flying": 0}, queued)
		assert.Equal(b.t, 3, b.Queued())
		b.running.Wait()
		assert.Zero(b.t, b.Queued())
	})
}

func TestNames(t *testing.T) {
	const hash = "0123456789abcdef01234567"
	for name, want := range map[Name][2]string{
		{Host: "h"}:               {"h", "h"},
		{Host: "h", Issuer: hash}: {"h/" + hash, "h/" + hash},
		{Host: "h", Account: hash, Partition: "p"}: {"h/" + hash + "#p", "h/01234567#p"},
		{Account: hash}: {hash, "first/01234567"},
	} {
		assert.Equal(t, want, [2]string{name.String(), name.label("first")}, "the store's key, and what people see")
	}
}

func TestANewCauseOrARivalIsNews(t *testing.T) {
	var causes []limit.Cause
	slowly := func(s State) { time.Sleep(time.Minute); causes = append(causes, s.HeldBy) }
	withPurses(t, Config{OnHold: slowly}, func(b *bench, purses map[string]*purse) {
		holdFor := func(d time.Duration, cause limit.Cause) {
			p := purses["api.test"]
			p.change(func() { p.short.Cause = cause })
			time.Sleep(d)
			p.add(0)
		}
		b.call("", costing(1))
		holdFor(time.Second/2, limit.ByQuota)
		purses["api.test"].add(1)
		time.Sleep(5 * time.Second)

		b.call("", costing(1))
		holdFor(time.Second/2, limit.ByQuota)
		holdFor(2*time.Second, limit.ByRamp)
		holdFor(2*time.Second, limit.ByPause)
		holdFor(10*time.Second, limit.ByPause)
		purses["api.test"].change(func() { purses["api.test"].status.Others = 0.5 })
		holdFor(10*time.Second, limit.ByPause)
		purses["api.test"].add(1)
		time.Sleep(time.Hour)
		synctest.Wait()
	})
	assert.Equal(t, []limit.Cause{limit.ByRamp, limit.ByPause, limit.ByPause}, causes, "in order, though the hook is slow")
}
