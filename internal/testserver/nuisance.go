package testserver

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// Period is a stretch of time, counted from the server's start.
type Period struct{ From, Until time.Duration }

func (p Period) holds(at time.Duration) bool { return p.From <= at && at < p.Until }

// Span is a range of durations, drawn from evenly.
type Span struct{ Min, Max time.Duration }

func (s Span) at(share float64) time.Duration {
	return s.Min + time.Duration(share*float64(s.Max-s.Min))
}

// Doomed marks a request, in its body or query, as one that always draws a 429.
const Doomed = "doomed"

// Nuisances are what a server does that has nothing to do with the caller's rate.
// No client can avoid them, so Stats counts them apart from refusals.
type Nuisances struct {
	Noise Noise
	// DoomedWait is the Retry-After of a request that is marked Doomed. Zero ignores the mark.
	DoomedWait time.Duration
	// Strays each give one request a 429: the first after From, told to wait for the period's length.
	Strays []Period
	// Outages answer everything with a 503, and apply nothing.
	Outages []Period
	// FalseEmpty is when one reply states that nothing is left for an hour. Zero means never.
	FalseEmpty time.Duration
}

// Noise turns away a share of requests at random, with a 429 unless the provider has its own way.
type Noise struct {
	Share float64
	// RetryAfter is left out of the reply if it is zero.
	RetryAfter time.Duration
	// Charged noise strikes after the limiter, so it wastes a token.
	Charged bool
	// During is when it strikes. Zero means always.
	During Period
}

func (n Noise) strikes(at time.Duration, random *rand.Rand) bool {
	return n.Share > 0 && (n.During == Period{} || n.During.holds(at)) && random.Float64() < n.Share
}

// nuisance answers a request before the limiter sees it, or returns nil.
func (s *Server) nuisance(at time.Duration, call *incoming) *reply {
	n := &s.options.Nuisances
	for _, outage := range n.Outages {
		if outage.holds(at) {
			return jsonReply(http.StatusServiceUnavailable, `{"message":"unavailable"}`)
		}
	}
	switch {
	case n.DoomedWait > 0 && (strings.Contains(call.Body, Doomed) || strings.Contains(call.URI, Doomed)):
		return toldToWait(n.DoomedWait)
	case len(n.Strays) > 0 && at >= n.Strays[0].From:
		stray := n.Strays[0]
		n.Strays = n.Strays[1:]
		return toldToWait(stray.Until - stray.From)
	case !n.Noise.Charged && n.Noise.strikes(at, call.luck):
		return s.noise()
	}
	return nil
}

func (s *Server) noise() *reply {
	if s.api.noise != nil {
		return s.api.noise()
	}
	return toldToWait(s.options.Noise.RetryAfter)
}

func toldToWait(wait time.Duration) *reply {
	if wait == 0 {
		return bare429(decision{})
	}
	return tooMany(decision{wait: wait})
}

// misstate spoils one reading, if its time has come.
func (s *Server) misstate(at time.Duration, d *decision) {
	if n := &s.options.Nuisances; n.FalseEmpty > 0 && at >= n.FalseEmpty && d.admitted {
		n.FalseEmpty, d.remaining, d.reset = 0, 0, time.Hour
	}
}

// Ban shuts an account out after a refusal.
type Ban struct {
	For time.Duration
	// Extends starts the ban again at each request that comes during it.
	Extends bool
}

type sentence struct {
	Ban
	name  string
	until time.Time
}

// serving returns the ban that an account is under, if any.
func (s *Server) serving(now time.Time, account string) *sentence {
	if now.Before(s.api.bannedUntil) {
		return &sentence{until: s.api.bannedUntil}
	}
	ban := s.bans[account]
	if ban == nil || !now.Before(ban.until) {
		return nil
	}
	if ban.Extends {
		ban.until = now.Add(ban.For)
	}
	return ban
}

func (s *Server) impose(now time.Time, account string, broken *claim) *sentence {
	s.stats.Bans++
	s.bans[account] = &sentence{broken.ban, broken.name, now.Add(broken.ban.For)}
	return s.bans[account]
}
