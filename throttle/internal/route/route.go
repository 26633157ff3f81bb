// Package route names the scopes that a request counts against. It learns from
// responses how a server divides its limits.
//
// A request claims up to four scopes, from the widest to the narrowest:
//
//	api.test                    the user's options
//	api.test/3fa9…#all          the provider's published limit on an account
//	api.test/3fa9…#reads 77c0…  its published limit on a route
//	api.test/3fa9…#core         the quota that its responses state
//
// On most hosts the first is the only one, and holds everything.
package route

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// maxEntries bounds each table. A full one is emptied, and learned again.
const maxEntries = 4096

// Config is what the user said of the limit.
type Config struct {
	Limits  limit.Config
	MaxOpen int
	// PerIssuer says that the hosts are Kard's.
	PerIssuer bool
	// Shared says that the scopes are in a store, where what one has learned
	// cannot be handed to another.
	Shared bool
}

// Table is safe for concurrent use.
type Table struct {
	shared, perIssuer bool
	// paced says that the user gave a rate of some kind.
	paced bool
	// options holds the user's. An issuer has all but MaxOpen, which is left to hostCap.
	options, issuer, hostCap admit.Rules
	// guess stands in for a limit until the server shows one. firstAlone is the
	// same, for a quota that the first answer is sure to state.
	guess, firstAlone admit.Rules

	routes routesInUse

	// learned says that servers has an entry, and metered that one of them is,
	// so that most clients never take the lock.
	learned, metered atomic.Bool
	mu               sync.Mutex
	servers          map[admit.Name]*server
	published        map[publishedLimit]*admit.Rules
}

// server is what has been learned of one host, or of one name of the user's.
type server struct {
	division *provider.Division
	// metered says that a request's size matters: its cost, or its model.
	metered bool
	// maxOpen is a stated cap on open requests, or zero.
	maxOpen    int
	issuers    issuers
	accounts   accounts
	partitions partitions
	blame      blame
}

// undivided says that all of a server's requests share one scope.
func (s *server) undivided() bool {
	return s.division == nil && s.partitions.names == nil && s.issuers.only == ""
}

// New returns a Table that knows nothing yet.
func New(config Config) *Table {
	limits := &config.Limits
	guess := limit.Config{WaitLimit: limits.WaitLimit, Slack: limits.Slack}
	if limits.Ramp.Provisional {
		guess.Ramp, guess.StartRate = limits.Ramp, limits.StartRate
	}
	firstAlone := guess
	firstAlone.Published.FirstAlone = true
	knownRamp := limits.Ramp.Floor > 0 && !limits.Ramp.Provisional
	return &Table{
		shared: config.Shared, perIssuer: config.PerIssuer || knownRamp,
		paced:   knownRamp || limits.Rate > 0 || limits.MaxRate > 0 || limits.Assume.Limit > 0,
		options: admit.Rules{Limits: limits, MaxOpen: config.MaxOpen}, issuer: admit.Rules{Limits: limits}, hostCap: admit.Rules{MaxOpen: config.MaxOpen},
		guess: admit.Rules{Limits: &guess}, firstAlone: admit.Rules{Limits: &firstAlone},
		published: map[publishedLimit]*admit.Rules{},
	}
}

// Root is the widest scope of a request, given the user's name for it, if any.
func Root(req *http.Request, userName string) admit.Name {
	if userName != "" {
		return admit.Name{Account: secret.Hash(userName)}
	}
	return admit.Name{Host: strings.ToLower(req.URL.Host)}
}

// Metered says whether a request's size should be looked at, for its cost or its model.
func (t *Table) Metered(root admit.Name) bool {
	if !t.metered.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.servers[root]
	return s != nil && s.metered
}

// serverFor finds or makes an entry. The caller holds the lock.
func (t *Table) serverFor(root admit.Name) *server {
	s := t.servers[root]
	if s == nil {
		if t.servers == nil || len(t.servers) >= maxEntries {
			t.servers = map[admit.Name]*server{}
		}
		s = &server{division: provider.DivisionAt(root.Host)}
		s.issuers.proven = t.perIssuer || provider.IsKardHost(root.Host)
		t.servers[admit.Name{Host: strings.Clone(root.Host), Account: root.Account}] = s
		t.learned.Store(true)
	}
	return s
}

type publishedLimit struct {
	rule    limit.PublishedRule
	maxOpen int
}

// rulesFor returns the rules of a published limit. The caller holds the lock.
func (t *Table) rulesFor(known publishedLimit) *admit.Rules {
	rules := t.published[known]
	if rules == nil {
		if len(t.published) >= maxEntries {
			clear(t.published)
		}
		rules = &admit.Rules{Limits: &limit.Config{Published: known.rule, MaxOpen: known.maxOpen, WaitLimit: t.guess.Limits.WaitLimit, Slack: t.guess.Limits.Slack}}
		t.published[known] = rules
	}
	return rules
}
