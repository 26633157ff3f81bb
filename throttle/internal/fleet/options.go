package fleet

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/known"
	"github.com/evenpace-go/evenpace/internal/limit/ramp"
	"github.com/evenpace-go/evenpace/internal/limit/set"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// Members may have different options, as they do during a deploy. The members
// that have an option share one model of it, at the highest figure among them,
// and each also keeps to its own. A member that lacks it leaves that model alone.

// ownOptions returns the models that hold one process to its own figures.
func ownOptions(now limit.Instant, config limit.Config) *set.Set {
	return set.New(now, &limit.Config{Rate: config.Rate, Burst: config.Burst, MaxRate: config.MaxRate, Slack: config.Slack})
}

// setAside holds the stored models that belong to other members' options.
type setAside struct {
	known   *known.Rate
	ceiling *limit.Pacer
	ramp    *ramp.Ramp
}

// configure gives the ledger's models a member's options, which it claims
// until the given time. It returns those that must be put back before the ledger is stored.
func configure(l *ledger.Ledger, config limit.Config, until limit.Instant) setAside {
	limits, claims, now := l.Limits, &l.Claims, l.Clock
	aside := setAside{known: limits.Known, ceiling: limits.Ceiling}

	if config.Rate > 0 {
		var theirs, burst float64
		if limits.Known != nil && now < claims.Known {
			theirs, burst = limits.Known.Tokens.Rate(), limits.Known.Burst
		}
		if theirs > config.Rate || theirs == config.Rate && int(burst) > config.Burst {
			config.Rate, config.Burst = theirs, int(burst)
		} else {
			claims.Known = until
		}
	}
	if config.MaxRate > 0 {
		var theirs float64
		if limits.Ceiling != nil && now < claims.Ceiling {
			theirs = limits.Ceiling.Rate()
		}
		if theirs > config.MaxRate {
			config.MaxRate = theirs
		} else {
			claims.Ceiling = until
		}
	}
	switch {
	case config.Ramp.Floor > 0 && !config.Ramp.Provisional:
		claims.Ramp = until
	case config.Ramp.Floor == 0 || now < claims.Ramp:
		// A member whose own ramp is only a guess would drop it at a stated limit.
		aside.ramp = limits.Ramp
	}
	limits.Configure(now, &config)
	return aside
}

// encode returns the ledger to store, and leaves l with the member's own models.
func (a setAside) encode(l *ledger.Ledger) ([]byte, error) {
	whole, limits := *l, *l.Limits
	whole.Limits = &limits
	limits.Known, limits.Ceiling, limits.Ramp = cmp.Or(limits.Known, a.known), cmp.Or(limits.Ceiling, a.ceiling), cmp.Or(limits.Ramp, a.ramp)
	return whole.Encode()
}
