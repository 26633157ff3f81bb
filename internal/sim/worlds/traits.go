package worlds

import (
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// nest adds one or two longer windows, each with a lower rate, that the job runs into.
func nest(d *drawing) {
	if !d.lacks("nest") {
		return
	}
	if d.Rules.Style.String() == testserver.Nginx.String() {
		d.Rules.Style = testserver.Silent
	}
	limits, count, length := []testserver.Limit{d.Rules.Limit}, d.rate*d.length.Seconds(), d.length
	for range pick(d, 1, 1, 2) {
		longer := slices.DeleteFunc([]time.Duration{10 * second, 30 * second, minute, minute, minute, 5 * minute, 10 * minute, 15 * minute, time.Hour},
			func(l time.Duration) bool { return l < 5*length || l > 60*length })
		if len(longer) == 0 {
			break
		}
		next := pick(d, longer...)
		least, most := 1.5*count, min(0.7*count*next.Seconds()/length.Seconds(), 3500)
		if least > most {
			break
		}
		count, length = float64(int(d.between(max(least, most/6), most))+1), next
		limits = append(limits, d.windowOf(int(count), length, d.anyKind()))
	}
	// Up to a dozen of the longest window, and at least a part of a second one.
	d.Job.Calls = min(5000, max(50, min(d.Job.Calls, int(12*count)), int(count*d.between(1.1, 2.5))))
	d.Job.Doomed = slices.DeleteFunc(d.Job.Doomed, func(n int) bool { return n >= d.Job.Calls })
	for _, limit := range limits[1:] {
		d.note("and %s", describe(limit))
	}
	if _, isWindow := limits[0].(testserver.Window); d.stated && isWindow && len(limits) > 1 && d.chance(0.5) {
		slices.Reverse(limits)
		d.note("the longest is the one stated")
	}
	d.Rules.Limit, d.Rules.Unstated = limits[0], limits[1:]
}

func nodes(d *drawing) {
	if d.lacks("nodes") {
		d.Rules.Nodes, d.Rules.Shuffled = pick(d, 2, 2, 3, 4), d.chance(0.5)
		d.Job.Calls = min(5000, d.Job.Calls*d.Rules.Nodes)
		d.rate *= float64(d.Rules.Nodes)
		d.note("%d nodes, taken %s", d.Rules.Nodes, map[bool]string{false: "in turn", true: "at random"}[d.Rules.Shuffled])
	}
}

func stale(d *drawing) {
	if d.stated && d.lacks("stale") {
		d.Rules.Stale = time.Duration(d.between(200, 5000)) * ms
		d.note("headers %v stale", d.Rules.Stale)
	}
}

// skew puts the whole clock off, or only the one that writes the reset.
func skew(d *drawing) {
	if !d.stated || !d.lacks("skew") {
		return
	}
	if _, isWindow := d.Rules.Limit.(testserver.Window); isWindow {
		d.Rules.Style = pick(d, testserver.Express, testserver.Okta)
	}
	if sign := pick(d, -1.0, 1.0); d.chance(0.5) {
		d.Rules.Skew = time.Duration(sign*d.between(1000, 300_000)) * ms
		d.note("clock off by %v", d.Rules.Skew)
	} else {
		d.Rules.ResetSkew = time.Duration(sign*d.between(1000, 30_000)) * ms
		d.note("reset off from Date by %v", d.Rules.ResetSkew)
	}
}

func countRefusals(d *drawing) {
	if _, isWindow := d.Rules.Limit.(testserver.Window); isWindow && d.lacks("count") {
		d.Rules.CountsRefusals = true
		d.note("refusals count")
	}
}

// costs sends some calls to a dearer route, mixed in or in stretches.
func costs(d *drawing) {
	room := 0
	switch limit := d.Rules.Limit.(type) {
	case testserver.Bucket:
		room = limit.Capacity
	case testserver.Window:
		room = limit.Limit
	}
	cost := min(pick(d, 2, 3, 5, 10), room)
	if cost < 2 || d.Rules.Unstated != nil || !d.lacks("costs") {
		return
	}
	every, stretch := pick(d, 2, 3, 5, 10), pick(d, 1, 1, max(1, d.Job.Calls/20))
	d.Rules.Costs = map[string]int{"/search": cost}
	d.Job.Shape = func(n int, call *sim.Call) {
		if n/stretch%every == every-1 {
			call.URL = "http://api.test/search" + call.URL[len(sim.OtherURL):]
		}
	}
	d.note("one call in %d costs %d, in stretches of %d", every, cost, stretch)
}

// misadvise gives a Retry-After that is constant, too short or too long.
func misadvise(d *drawing) {
	if !d.lacks("advice") {
		return
	}
	if !d.stated || d.Rules.Style.String() == testserver.Okta.String() {
		d.Rules.Style = map[bool]testserver.Style{false: testserver.RetryAfter, true: testserver.Express}[d.stated]
	}
	long := min(pick(d, 5*second, 10*second, 30*second, minute), d.during(0.1, 0.3))
	d.Rules.Advice = pick(d, testserver.Advice{Fixed: second}, testserver.Advice{Fixed: long},
		testserver.Advice{Times: pick(d, 0.25, 0.5)}, testserver.Advice{Times: pick(d, 1.5, 2, 3)})
	if d.Rules.Advice.Fixed > 0 {
		d.note("Retry-After always %v", d.Rules.Advice.Fixed)
	} else {
		d.note("Retry-After %g of the truth", d.Rules.Advice.Times)
	}
}

func noise(d *drawing) {
	if !d.lacks("noise") {
		return
	}
	n := testserver.Noise{Share: d.between(0.005, 0.2), RetryAfter: pick(d, 0, second, 2*second), Charged: d.chance(0.25)}
	d.note("%.1f%% noise told to wait %v", 100*n.Share, n.RetryAfter)
	if n.Charged {
		d.note("it costs a token")
	}
	if d.chance(0.3) {
		n.During.From = d.during(0.05, 0.5)
		n.During.Until = n.During.From + d.during(0.1, 0.4)
		d.note("from %v to %v", n.During.From, n.During.Until)
	}
	d.Conditions.Noise = n
}

func badRows(d *drawing) {
	if d.lacks("bad rows") {
		d.Job.Doomed = d.random.Perm(d.Job.Calls)[:int(d.between(1, min(12, float64(d.Job.Calls)/25)))]
		d.Conditions.DoomedWait = pick(d, second, 5*second, minute)
		d.note("%d bad rows told to wait %v", len(d.Job.Doomed), d.Conditions.DoomedWait)
	}
}

func ban(d *drawing) {
	if d.lacks("ban") {
		d.Rules.Ban = testserver.Ban{For: min(pick(d, 10*second, 30*second, minute), 2*second+d.during(0.05, 0.2)), Extends: d.chance(0.2)}
		d.note("ban %+v", d.Rules.Ban)
	}
}

// outage has the user make failed calls again, since no client resends a write after a bare 503.
func outage(d *drawing) {
	if d.lacks("outage") {
		from := d.during(0.05, 0.6)
		length := min(d.during(0.05, 0.5), 90*second)
		d.Conditions.Outages, d.Job.Resubmits = []testserver.Period{{From: from, Until: from + length}}, true
		d.note("outage of %v at %v", length, from)
	}
}

func change(d *drawing) {
	if !d.lacks("change") {
		return
	}
	c := testserver.Change{At: d.during(0.1, 0.5), Factor: pick(d, 0.25, 0.5, 0.7, 2, 4)}
	// A limit must not shrink below the cost of one call.
	if c.Factor < 1 && !d.lacks("costs") {
		c.Factor = 2
	}
	d.Conditions.Changes = []testserver.Change{c}
	d.note("limit times %g at %v", c.Factor, c.At)
}

func several(d *drawing) {
	d.Clients = 2 + d.random.IntN(7)
	d.Job.Workers = max(d.Job.Workers, d.Clients*pick(d, 1, 4, 8))
	d.Job.Calls = max(d.Job.Calls, 50*d.Clients)
	d.note("%d clients", d.Clients)
}

// rival gives the job at least a quarter as many workers as the loop beside it.
func rival(d *drawing) {
	d.Rival = pick(d, 2, 4, 8, 8, 16, 32)
	d.Job.Workers = min(max(d.Job.Workers, d.Rival/4), 8*d.Rival)
	d.note("a rival loop of %d workers", d.Rival)
}

// bursts offers from a fifth to four fifths of the limit, each call with a goroutine of its own.
func bursts(d *drawing) {
	every := pick(d, 2*second, 5*second, 5*second, 10*second, 30*second)
	d.Job.Burst = min(max(3, int(d.rate*every.Seconds()*d.between(0.2, 0.8))), 100)
	d.Job.Offered = min(float64(d.Job.Burst)/every.Seconds(), 0.8*d.rate)
	d.Job.Calls = d.Job.Burst * int(d.between(10, 50))
	d.Job.Workers = min(d.Job.Calls, 512)
	d.note("bursts of %d every %.3g s", d.Job.Burst, float64(d.Job.Burst)/d.Job.Offered)
}
