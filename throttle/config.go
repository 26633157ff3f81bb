package throttle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
)

// Config describes a Transport. With the zero Config, calls go freely until a
// server states a limit or refuses one. Name the fields, as more may be added.
type Config struct {
	// Ramp limits how fast traffic grows. The zero Ramp sets no such limit. One
	// that is not Provisional is kept for each Kard issuer that a path names.
	Ramp Ramp
	// StartRate starts the ramp above its floor, in requests a second.
	StartRate float64
	// Rate and Burst are a token bucket that is known in advance.
	Rate  float64
	Burst int
	// MaxRate is a ceiling, whatever else would allow more.
	MaxRate float64
	// MaxInFlight caps the requests on one host, or under one name from Scope,
	// that have been sent and whose bodies are not yet closed.
	MaxInFlight int
	// Assume is a bucket to follow until a response states one of the same Name.
	Assume Quota

	// Scope names the limit that a request counts against. The name is held
	// only as a hash, so it may be a credential. Nil, or an empty name, means
	// the host. Rate, MaxRate and MaxInFlight cover all of it, however the
	// server divides its own limits.
	Scope func(*http.Request) string
	// Dialects are tried before the built-in ones.
	Dialects []Dialect
	// RefusalStatuses mean what 429 means: slow down, nothing was processed.
	RefusalStatuses []int
	// Judge is asked about each response, and overrules the built-in rules.
	Judge Judge
	// WaitLimit is the longest that requests wait for a server that refuses them
	// all. If it is shut for longer, they fail unsent. Zero means 15 minutes.
	WaitLimit time.Duration
	// AttemptTimeout runs from the end of queueing until the body is closed.
	AttemptTimeout time.Duration

	// Store shares the limits with other processes. Nil keeps them in memory.
	Store Store
	// FailClosed fails calls, unsent, while the Store is unavailable.
	FailClosed bool
	// FleetSize is how many processes to divide a limit between while the
	// Store is unavailable. Zero means those last seen, or 8 if none were.
	FleetSize int

	// The hooks run outside any lock, and must be safe for concurrent use.
	OnWait        func(context.Context, Wait)
	OnRateChange  func(RateChange)
	OnHold        func(State)
	OnStoreChange func(StoreChange)

	declaration
	_ [0]func()
}

// declaration has an unexported name, so that it stays out of the API.
type declaration = provider.Declaration

// Ramp is a limit on how fast traffic may grow. After each Period in which
// traffic used the rate, it rises by Growth or by MinStep, whichever is more.
// The Transport takes 96% of each step, to stay inside the server's.
type Ramp struct {
	// Floor is the rate that is always allowed, in requests a second.
	Floor float64
	// Growth is a fraction: 0.05 is 5% a Period.
	Growth float64
	// MinStep is the least rise in a Period, and Fall the drop in a Period
	// when traffic is below the rate.
	MinStep, Fall float64
	// Burst is how many requests may arrive in one second after 30 seconds of
	// steady traffic.
	Burst int
	// Period is the time between steps. Zero means a second.
	Period time.Duration
	// Provisional marks the ramp as a guess. It is dropped when a server
	// states its limit, and a refusal that is not Kard's starts a search for
	// a fixed rate.
	Provisional bool

	_ [0]func()
}

// KardRamp returns the figures that Kard publishes.
func KardRamp() Ramp {
	return Ramp{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: time.Second}
}

// Quota is what a response says of one limit on requests.
type Quota struct {
	// Name tells apart the quotas that guard the same requests.
	Name string
	// Partition is set where a host counts different routes separately.
	Partition string
	// Limit is the size of the window or bucket. It may be zero if Reset is not.
	Limit     int
	Remaining int
	// Reset is the time until the quota renews. Zero means a bucket that
	// refills gradually.
	Reset time.Duration
	// Window is the time in which Limit requests are granted, if it is known.
	Window time.Duration

	_ [0]func()
}

// Dialect reads the quotas in a response's headers, or returns nil.
type Dialect func(http.Header) []Quota

// Store holds the state that processes share. Packages redisstore and filestore
// each have one. This interface will gain no methods.
type Store interface {
	// Update replaces the key's state, which is empty at first, with what
	// change returns, and keeps it for ttl. It must be atomic, and may call
	// change again to achieve that. now must come from one clock for all.
	Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error
}

const (
	defaultWaitLimit = 15 * time.Minute
	// timerSlack is the lateness of a timer that is made up for. Without it a
	// busy machine falls well short of a high rate.
	timerSlack = 0.025
	maxFigure  = 1e12
)

func (c *Config) validate() error {
	var problems []error
	for _, figure := range []struct {
		name  string
		value float64
	}{
		{"Ramp.Floor", c.Ramp.Floor}, {"Ramp.Growth", c.Ramp.Growth}, {"Ramp.MinStep", c.Ramp.MinStep}, {"Ramp.Fall", c.Ramp.Fall},
		{"Ramp.Burst", float64(c.Ramp.Burst)}, {"Ramp.Period", float64(c.Ramp.Period)},
		{"StartRate", c.StartRate}, {"Rate", c.Rate}, {"Burst", float64(c.Burst)}, {"MaxRate", c.MaxRate},
		{"MaxInFlight", float64(c.MaxInFlight)}, {"Assume.Limit", float64(c.Assume.Limit)}, {"Assume.Window", float64(c.Assume.Window)},
		{"WaitLimit", float64(c.WaitLimit)}, {"AttemptTimeout", float64(c.AttemptTimeout)}, {"FleetSize", float64(c.FleetSize)},
	} {
		if !(figure.value >= 0) || math.IsInf(figure.value, 1) {
			problems = append(problems, fmt.Errorf("%s must be finite and not negative", figure.name))
		}
	}
	for _, rule := range []struct {
		broken  bool
		problem string
	}{
		{!reflect.ValueOf(c.Ramp).IsZero() && c.Ramp.Floor == 0, "Ramp.Floor must be positive"},
		{c.Ramp.Period > 0 && c.Ramp.Period < time.Millisecond, "Ramp.Period must be at least a millisecond"},
		{c.Rate > 0 && c.Burst == 0, "Burst must be at least 1 when Rate is set"},
		{slices.ContainsFunc(c.Dialects, func(d Dialect) bool { return d == nil }), "Dialects must not hold nil"},
		{slices.ContainsFunc(c.RefusalStatuses, func(s int) bool { return s < 400 || s > 599 }), "RefusalStatuses must be from 400 to 599"},
	} {
		if rule.broken {
			problems = append(problems, errors.New(rule.problem))
		}
	}
	return errors.Join(problems...)
}

func (c *Config) limits() limit.Config {
	return limit.Config{
		Ramp: limit.RampRule{
			Floor: min(c.Ramp.Floor, maxFigure), Growth: min(c.Ramp.Growth, maxFigure), MinStep: min(c.Ramp.MinStep, maxFigure),
			Fall: c.Ramp.Fall, Burst: float64(c.Ramp.Burst),
			Period: limit.SecondsOf(cmp.Or(c.Ramp.Period, time.Second)), Provisional: c.Ramp.Provisional,
		},
		StartRate: min(c.StartRate, maxFigure),
		Rate:      min(c.Rate, maxFigure),
		Burst:     int(min(float64(c.Burst), math.MaxInt32)),
		MaxRate:   min(c.MaxRate, maxFigure),
		Assume:    Quota{Name: c.Assume.Name, Limit: c.Assume.Limit, Window: c.Assume.Window}.reading(),
		WaitLimit: limit.SecondsOf(cmp.Or(c.WaitLimit, defaultWaitLimit)),
		Slack:     timerSlack,
	}
}

func (q Quota) reading() limit.Reading {
	reading := limit.Reading{
		Name: q.Name, Partition: q.Partition, Limit: float64(q.Limit), Remaining: float64(q.Remaining),
		Reset: limit.SecondsOf(q.Reset), Window: limit.SecondsOf(q.Window),
	}
	if q.Reset != 0 {
		reading.Precision = 1
	}
	return reading
}

func (d Dialect) reader() dialect.Reader {
	return func(header http.Header, _ time.Time) (readings []limit.Reading) {
		for _, quota := range d(header) {
			readings = append(readings, quota.reading())
		}
		return readings
	}
}
