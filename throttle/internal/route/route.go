// Package route names the scopes that a request counts against. It learns from
// responses how a server divides its limits.
package route

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// maxEntries bounds each table. A full one is emptied, and learned again.
const maxEntries = 4096

// unplaced is the partition of the paths that no response has named a quota for.
const unplaced = "?"

// Config is what the user said of the limit.
type Config struct {
	Limits  limit.Config
	MaxOpen int
	// Shared says that the scopes are in a store, where what one has learned
	// cannot be handed to another.
	Shared bool
}

// Table is safe for concurrent use.
type Table struct {
	shared bool
	// account holds the user's options. partition holds only the guess that
	// stands in for a limit until the server shows one, and hostCap only MaxOpen.
	account, issuer, partition, hostCap admit.Rules

	routes routesInUse

	// learned says that servers has an entry, so that most clients never take the lock.
	learned atomic.Bool
	mu      sync.Mutex
	servers map[admit.Name]*server
}

// server is what has been learned of one host, or of one name of the user's.
type server struct {
	perCredential bool
	issuers       issuers
	partitions    partitions
	blame         blame
}

// New returns a Table that knows nothing yet.
func New(config Config) *Table {
	guess := limit.Config{WaitLimit: config.Limits.WaitLimit, Slack: config.Limits.Slack}
	if config.Limits.Ramp.Provisional {
		guess.Ramp, guess.StartRate = config.Limits.Ramp, config.Limits.StartRate
	}
	return &Table{
		shared:    config.Shared,
		account:   admit.Rules{Limits: &config.Limits, MaxOpen: config.MaxOpen},
		issuer:    admit.Rules{Limits: &config.Limits},
		partition: admit.Rules{Limits: &guess},
		hostCap:   admit.Rules{MaxOpen: config.MaxOpen},
	}
}

// Root is the widest scope of a request, given the user's name for it, if any.
func Root(req *http.Request, userName string) admit.Name {
	if userName != "" {
		return admit.Name{Account: secret.Hash(userName)}
	}
	return admit.Name{Host: strings.ToLower(req.URL.Host)}
}

// serverFor finds or makes an entry. The caller holds the lock.
func (t *Table) serverFor(root admit.Name) *server {
	s := t.servers[root]
	if s == nil {
		if t.servers == nil || len(t.servers) >= maxEntries {
			t.servers = map[admit.Name]*server{}
		}
		s = &server{}
		t.servers[admit.Name{Host: strings.Clone(root.Host), Account: root.Account}] = s
		t.learned.Store(true)
	}
	return s
}

// Claims appends the scopes that a request needs, by what is known so far.
func (t *Table) Claims(into []admit.Claim, root admit.Name, req *http.Request) []admit.Claim {
	account := admit.Claim{Name: root, Rules: &t.account, Role: admit.Everything}
	issuer := issuerOf(root, req)
	if issuer == "" && !t.learned.Load() {
		return append(into, account)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.servers[root]
	if issuer != "" {
		s = t.serverFor(root)
	} else if s == nil {
		return append(into, account)
	}

	if issuer = s.issuers.find(req, issuer); issuer != "" && !s.perCredential {
		if t.hostCap.MaxOpen > 0 {
			into = append(into, admit.Claim{Name: root, Rules: &t.hostCap})
			into[len(into)-1].Name.Partition = "open"
		}
		account.Name.Account, account.Rules = issuer, &t.issuer
	}
	narrow := admit.Claim{Name: account.Name, Rules: &t.partition, Role: admit.Quotas | admit.Refusals}
	if narrow.Name.Partition = s.partitions.find(req); s.perCredential {
		narrow.Name.Account = secret.Fingerprint(req)
		narrow.Role = admit.Everything
	}
	if narrow.Name == account.Name {
		narrow.Name.Partition, narrow.Role = s.blame.partitionOf(req), admit.Refusals
	}
	if narrow.Name == account.Name {
		return append(into, account)
	}
	account.Role &^= narrow.Role
	return append(into, account, narrow)
}

// Change is what the gate must do after the table has learned something.
type Change struct {
	// Reroute says that some requests now have other claims.
	Reroute bool
	// From, if set, is a scope whose learned limit belongs to To.
	From, To admit.Name
}

// Learn takes in the outcome of a request.
func (t *Table) Learn(root admit.Name, req *http.Request, outcome limit.Outcome) (change Change) {
	refused := outcome.Result == limit.Refused || outcome.Overloaded
	divides := false
	for _, reading := range outcome.Readings {
		divides = divides || reading.PerCredential && root.Host != "" || reading.Partition != ""
	}
	if !divides && !refused && !t.learned.Load() {
		return change
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.servers[root]
	if divides || refused {
		s = t.serverFor(root)
	} else if s == nil {
		return change
	}
	if !divides {
		return t.assignBlame(s, root, req, outcome)
	}
	partition := ""
	for _, reading := range outcome.Readings {
		if reading.PerCredential && root.Host != "" && !s.perCredential {
			s.perCredential, change.Reroute = true, true
		}
		partition = cmp.Or(partition, reading.Partition)
	}
	if partition != "" && s.partitions.learn(req, partition) {
		change.Reroute = true
	}
	return change
}

// undivided says that all of a server's requests share one scope.
func (s *server) undivided() bool {
	return !s.perCredential && s.partitions == nil && s.issuers.only == ""
}
