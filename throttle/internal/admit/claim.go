package admit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// MaxClaims is the most scopes that one attempt is admitted against.
const MaxClaims = 4

// Name identifies a scope. It holds no credential.
type Name struct {
	// Host is empty where the user named the account.
	Host string
	// Account is the hash of a credential or of the user's name. Issuer, from a path, stands in its place.
	Account, Issuer string
	// Partition is a part of the account's requests that has a limit of its own.
	Partition string
}

// String is a store's key. Stored state is found by it, so it must not change.
func (n Name) String() string {
	name, account := n.Host, cmp.Or(n.Issuer, n.Account)
	if n.Host != "" && account != "" {
		name += "/"
	}
	if name += account; n.Partition != "" {
		name += "#" + n.Partition
	}
	return name
}

// shownDigits of a hash tell accounts apart, and are few enough to read.
const shownDigits = 8

// label is the name that people see. It always begins with a host.
func (n Name) label(firstHost string) string {
	n.Host, n.Account = cmp.Or(n.Host, firstHost), n.Account[:min(len(n.Account), shownDigits)]
	return strings.Clone(n.String())
}

func (n Name) clone() Name {
	return Name{strings.Clone(n.Host), strings.Clone(n.Account), strings.Clone(n.Issuer), strings.Clone(n.Partition)}
}

// root is what all the scopes of one request have in common.
func (n Name) root() string { return cmp.Or(n.Host, n.Account) }

// Rules are what a scope is made with.
type Rules struct {
	// Limits is nil for a scope that is only a cap on open bodies.
	Limits *limit.Config
	// MaxOpen caps the requests that are sent and whose bodies are not yet closed.
	MaxOpen int
}

// Role says what a scope is told of a response. Every scope hears that the
// request was answered.
type Role uint8

// The roles. Each belongs to one of an attempt's claims.
const (
	// Quotas hears the response's readings, and the refusals that they explain.
	// The attempt is reported and counted under this scope.
	Quotas Role = 1 << iota
	// Refusals hears the refusals that nothing explains.
	Refusals
	// Bans hears the refusals that the provider says bind the whole account.
	Bans
	// Divisions hears that quotas are stated, and followed by a narrower scope.
	Divisions

	Everything = Quotas | Refusals | Bans
)

// Claim is one scope that an attempt needs, and what it costs there. A list of
// claims runs from the widest scope to the narrowest.
type Claim struct {
	Name  Name
	Rules *Rules
	Role  Role
	Cost  limit.Cost
}

// hears returns as much of an outcome as concerns a scope with that role.
func (r Role) hears(outcome limit.Outcome) limit.Outcome {
	blamed := Refusals
	switch {
	case slices.ContainsFunc(outcome.Readings, limit.Reading.Exhausted):
		blamed = Quotas
	case outcome.BindsScope:
		blamed = Bans
	case slices.ContainsFunc(outcome.Readings, func(r limit.Reading) bool { return r.Unit.IsCost() }):
		// Such a quota can be too low for a call without being empty.
		blamed = Quotas
	}
	if r&blamed == 0 {
		outcome.Overloaded = false
		if outcome.Result == limit.Refused {
			outcome.Result, outcome.Excused = limit.Free, true
		}
	}
	if r&Quotas == 0 {
		outcome.Divided, outcome.Readings = r&Divisions != 0 && len(outcome.Readings) > 0, nil
	}
	return outcome
}
