package route

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// undividedByProvider is the division of a server that no provider has claimed.
var undividedByProvider provider.Division

// Claims appends the scopes that a request needs, by what is known so far.
// size is what its body shows, if the root is Metered.
func (t *Table) Claims(into []admit.Claim, root admit.Name, req *http.Request, size provider.Size) []admit.Claim {
	issuer := t.issuerOf(root, req)
	knownAtSight := issuer != "" || provider.DivisionAt(root.Host) != nil
	if !knownAtSight && !t.learned.Load() {
		return append(into, admit.Claim{Name: root, Rules: &t.options, Role: admit.Everything})
	}
	// A function of its own, whose large frame would otherwise grow the stack of every queued goroutine.
	return t.learnedClaims(into, root, req, size, issuer, knownAtSight)
}

func (t *Table) learnedClaims(into []admit.Claim, root admit.Name, req *http.Request, size provider.Size, issuer string, knownAtSight bool) []admit.Claim {
	top := admit.Claim{Name: root, Rules: &t.options, Role: admit.Everything}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.servers[root]
	if knownAtSight {
		s = t.serverFor(root)
	} else if s == nil {
		return append(into, top)
	}

	if issuer = s.issuers.find(req, issuer); issuer != "" && s.division == nil {
		if t.hostCap.MaxOpen > 0 {
			into = append(into, admit.Claim{Name: within(root, "open"), Rules: &t.hostCap})
		}
		top.Name.Issuer, top.Rules = issuer, &t.issuer
	}
	var space [admit.MaxClaims]admit.Claim
	below := t.claimsBelow(space[:0], s, top.Name, req, size)
	stated := admit.Role(0)
	for _, claim := range below {
		stated |= claim.Role
	}
	if stated&admit.Quotas == 0 {
		if partition := s.blame.partitionOf(req); partition != "" {
			below, stated = append(below, admit.Claim{Name: within(top.Name, partition), Rules: &t.guess, Role: admit.Refusals}), admit.Refusals
		}
	}
	top.Role = top.Role&^stated | admit.Divisions
	// A scope that holds nothing would still cost a fleet a lease.
	if stated != admit.Everything || t.paced || t.options.MaxOpen > 0 {
		into = append(into, top)
	}
	return append(into, below...)
}

// claimsBelow appends the scopes into which the server divides the user's.
func (t *Table) claimsBelow(into []admit.Claim, s *server, top admit.Name, req *http.Request, size provider.Size) []admit.Claim {
	division, partition := s.division, s.partitions.find(req)
	if division == nil || partition == unplaced && !division.WholeHost {
		division = &undividedByProvider
	}
	account, quota := top, admit.Claim{Rules: &t.guess, Role: admit.Quotas | admit.Refusals}
	// A name of the user's is the account, whatever credentials it has.
	if division.ByCredential && top.Host != "" {
		if account.Account = secret.Fingerprint(req); division.Rotates {
			account.Account = s.accounts.find(account.Account)
		}
		if account != top {
			quota.Role = admit.Everything
		}
	}

	if all := (publishedLimit{division.Account, division.MaxOpen}); all != (publishedLimit{}) {
		into = append(into, admit.Claim{Name: within(account, "all"), Rules: t.rulesFor(all), Role: admit.Bans})
		quota.Role &^= admit.Bans
	} else if s.maxOpen > 0 {
		into = append(into, admit.Claim{Name: within(top, strconv.Itoa(s.maxOpen)+" open"), Rules: t.rulesFor(publishedLimit{maxOpen: s.maxOpen})})
	}
	if division.Route != nil {
		if name, rule := division.Route(req, size); name != "" {
			into = append(into, admit.Claim{Name: within(account, name), Rules: t.rulesFor(publishedLimit{rule: rule})})
		}
	}

	if division.ByModel && size.Model != "" {
		partition = printable(size.Model)
	}
	if division.Subject != nil {
		if subject := division.Subject(req.URL.Path); subject != "" {
			partition += " " + printable(subject)
		}
	}
	if division.FirstAlone {
		quota.Rules = &t.firstAlone
	}
	if quota.Name = within(account, partition); quota.Name == top {
		return into
	}
	return append(into, quota)
}

func within(account admit.Name, partition string) admit.Name {
	account.Partition = partition
	return account
}

// printable makes a part of a scope's name from another's text. Names reach logs and metrics.
func printable(text string) string {
	const longest = 64
	if len(text) > longest || strings.ContainsFunc(text, func(char rune) bool { return char < ' ' || char > '~' }) {
		return secret.Hash(text)
	}
	return text
}
