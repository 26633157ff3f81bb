package client

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

// Option configures a client. A profile, Kard or Noryo, is applied first
// wherever it stands; between other options, the later wins. A nil Option does nothing.
type Option func(*plan)

// plan collects the options, so that the profile can be applied first.
type plan struct {
	profileName string
	profile     func(*settings)
	changes     []func(*settings)
	err         error
}

type settings struct {
	throttle throttle.Config
	retry    retry.Config
	hooks    []Hooks
	monitors []*Monitor
}

func defaults() *settings {
	ramp := throttle.KardRamp()
	ramp.Provisional = true
	return &settings{throttle: throttle.Config{Ramp: ramp}, retry: retry.Config{KeyHeader: idempotency.DefaultHeader}}
}

func settingsOf(opts []Option) (*settings, error) {
	var p plan
	if Combine(opts...)(&p); p.err != nil {
		return nil, p.err
	}
	s := defaults()
	if p.profile != nil {
		p.profile(s)
	}
	for _, set := range p.changes {
		set(s)
	}
	switch {
	case s.throttle.Store == nil && (s.throttle.FailClosed || s.throttle.FleetSize > 0):
		return nil, errors.New("WithFailClosed and WithFleetSize need WithStore")
	case s.throttle.StartRate > 0 && s.throttle.Ramp.Floor == 0:
		return nil, errors.New("WithStartRate needs a ramp, which WithRate replaces")
	}
	return s, nil
}

// Combine makes one Option of several, as for a profile of your own.
func Combine(opts ...Option) Option {
	return func(p *plan) {
		for _, option := range opts {
			if option != nil {
				option(p)
			}
		}
	}
}

func change(set func(*settings)) Option { return func(p *plan) { p.changes = append(p.changes, set) } }

func invalid(err error) Option { return func(p *plan) { p.err = errors.Join(p.err, err) } }

func checked(name string, valid bool, needs string, set func(*settings)) Option {
	if !valid {
		return invalid(fmt.Errorf("%s: %s", name, needs))
	}
	return change(set)
}

const positiveRate = "the rate must be positive and finite"

func isRate(perSecond float64) bool { return perSecond > 0 && !math.IsInf(perSecond, 1) }

// WithRate paces to a known token bucket, in place of the ramp. It covers each
// host (or Kard issuer, Noryo key, or name from WithScope), however the server
// divides its limits. Quotas that responses state, and refusals, can still slow
// the client.
func WithRate(perSecond float64, burst int) Option {
	return checked("WithRate", isRate(perSecond) && burst >= 1, positiveRate+", and the burst at least 1", func(s *settings) {
		s.throttle.Rate, s.throttle.Burst = perSecond, burst
		s.throttle.Ramp, s.throttle.Assume = throttle.Ramp{}, throttle.Quota{}
	})
}

// WithRamp follows a ramp with other figures. Start from throttle.KardRamp to change a few.
func WithRamp(ramp throttle.Ramp) Option {
	if _, err := throttle.New(nil, throttle.Config{Ramp: ramp}); err != nil {
		return invalid(fmt.Errorf("WithRamp: %w", err))
	}
	return checked("WithRamp", ramp.Floor > 0, "Floor must be positive", func(s *settings) { s.throttle.Ramp = ramp })
}

// WithStartRate starts the ramp at the rate that the server already allows, for
// an issuer with steady traffic that this client is taking over.
func WithStartRate(perSecond float64) Option {
	return checked("WithStartRate", isRate(perSecond), positiveRate, func(s *settings) { s.throttle.StartRate = perSecond })
}

// WithMaxRate sets a ceiling for each host (or Kard issuer, Noryo key, or name
// from WithScope), whatever the server would allow and however it divides its limits.
func WithMaxRate(perSecond float64) Option {
	return checked("WithMaxRate", isRate(perSecond), positiveRate, func(s *settings) { s.throttle.MaxRate = perSecond })
}

// WithMaxInFlight caps the requests on one host (or Noryo key, or name from
// WithScope) that have been sent and whose bodies are not yet closed.
func WithMaxInFlight(requests int) Option {
	return checked("WithMaxInFlight", requests >= 1, "the cap must be at least 1", func(s *settings) { s.throttle.MaxInFlight = requests })
}

// WithScope names the limit that each request counts against. The server may
// divide it further, as by route or model. The name is held only as a hash, so
// it may be a credential. An empty name means the host.
func WithScope(name func(*http.Request) string) Option {
	return checked("WithScope", name != nil, "the function is nil", func(s *settings) { s.throttle.Scope, s.retry.Tenant = name, name })
}

// WithDialect reads limits from headers that the client does not know.
func WithDialect(dialect throttle.Dialect) Option {
	return checked("WithDialect", dialect != nil, "the dialect is nil", func(s *settings) {
		s.throttle.Dialects = append(s.throttle.Dialects, dialect)
	})
}

// WithRefusalStatus treats other statuses as 429, such as nginx's bare 503.
// Writes are resent after them, so name only those that mean "not processed".
func WithRefusalStatus(statuses ...int) Option {
	valid := len(statuses) > 0 && slices.Min(statuses) >= 400 && slices.Max(statuses) <= 599
	return checked("WithRefusalStatus", valid, "give statuses from 400 to 599", func(s *settings) {
		s.throttle.RefusalStatuses = append(s.throttle.RefusalStatuses, statuses...)
	})
}

// WithJudge lets judge say what a response means, for an API that the client
// would misread, such as one that refuses with a 200.
func WithJudge(judge throttle.Judge) Option {
	return checked("WithJudge", judge != nil, "the function is nil", func(s *settings) { s.throttle.Judge = judge })
}

// WithStore shares the limits with every process that uses the same store, and
// lets a later run start from a limit that this one has learned.
func WithStore(store throttle.Store) Option {
	return checked("WithStore", store != nil, "the store is nil", func(s *settings) { s.throttle.Store = store })
}

// WithFailClosed fails calls with retry.ErrNotSent while the store is
// unavailable. By default each process goes on at a share of the limit.
func WithFailClosed() Option { return change(func(s *settings) { s.throttle.FailClosed = true }) }

// WithFleetSize is how many processes to divide a limit between while the
// store is unavailable. The default is those last seen, or 8 if none were.
func WithFleetSize(processes int) Option {
	return checked("WithFleetSize", processes >= 1, "the size must be at least 1", func(s *settings) { s.throttle.FleetSize = processes })
}

// WithMaxAttempts bounds the attempts that end in a 408, a 5xx or a network
// error. The default is 4, or 10 while an overloaded server answers other
// calls. Refusals do not count.
func WithMaxAttempts(attempts int) Option {
	return checked("WithMaxAttempts", attempts >= 1, "the number must be at least 1", func(s *settings) { s.retry.MaxAttempts = attempts })
}

// WithWaitLimit bounds how long a call goes on after its first refusal or
// failure, apart from time in the queue behind calls that are being answered.
// Past it the caller gets the last response. While a server refuses every call
// for longer than that, calls fail at once with retry.ErrNotSent.
// The default is 15 minutes.
func WithWaitLimit(limit time.Duration) Option {
	return checked("WithWaitLimit", limit > 0, "the limit must be positive", func(s *settings) {
		s.retry.WaitLimit, s.throttle.WaitLimit = limit, limit
	})
}

// WithAttemptTimeout bounds each attempt, from the end of its queueing until
// its body is closed. By default there is no bound.
func WithAttemptTimeout(timeout time.Duration) Option {
	return checked("WithAttemptTimeout", timeout > 0, "the timeout must be positive", func(s *settings) { s.throttle.AttemptTimeout = timeout })
}

// WithBodyBuffer is the most that is kept of a request body that cannot
// rewind. A longer one is sent once. The default is 1 MiB.
func WithBodyBuffer(bytes int64) Option {
	return checked("WithBodyBuffer", bytes > 0, "the size must be positive", func(s *settings) { s.retry.BodyBuffer = bytes })
}

// WithoutRetries sends every call once, as under an SDK that retries. Calls are
// still paced. retry.Disable does the same for one call.
func WithoutRetries() Option { return change(func(s *settings) { s.retry.Disabled = true }) }

// WithKeysHonored declares that the API applies each idempotency key's write at
// most once, which makes it safe to resend a write whose result is unknown.
func WithKeysHonored() Option { return change(func(s *settings) { s.retry.KeysHonored = true }) }

// WithRepeatableWrites declares that sending a write twice does no harm, as
// with a prompt to an LLM or a GraphQL query, so writes are retried as reads
// are. retry.Repeatable does the same for one call.
func WithRepeatableWrites() Option {
	return change(func(s *settings) { s.retry.RepeatableWrites = true })
}

// WithKeyHeader names the header for idempotency keys. The default is Idempotency-Key.
func WithKeyHeader(name string) Option {
	return checked("WithKeyHeader", httpguts.ValidHeaderFieldName(name), "not a header name", func(s *settings) { s.retry.KeyHeader = name })
}
