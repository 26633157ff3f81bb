package provider

import (
	"net/http"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Division says what a provider keeps its limits for, where that is less than
// the whole host, and which limits it publishes above those that it states.
type Division struct {
	// ByCredential says that each credential has limits of its own.
	ByCredential bool
	// ByModel says that each language model has.
	ByModel bool
	// Subject returns the id in a path that has quotas of its own, or "".
	Subject func(path string) string

	// WholeHost says that every request to the host falls under this division.
	// Otherwise only the routes that have named a quota do.
	WholeHost bool
	// Rotates says that several credentials may be one account's.
	Rotates bool
	// FirstAlone sends a new quota's first request alone, to learn its balance.
	FirstAlone bool

	// Account and MaxOpen are the published limits on all of an account's requests.
	Account limit.PublishedRule
	MaxOpen int
	// Route returns a published limit that this request shares with others of
	// the same name.
	Route func(req *http.Request, size Size) (name string, rule limit.PublishedRule)

	// rank orders the divisions of one provider, by how much a response proved.
	rank int
}

// Supersedes says whether d should replace what was known, which may be nil.
func (d *Division) Supersedes(known *Division) bool {
	return d != nil && (known == nil || d.rank > known.rank)
}

// DivisionOf returns the division that a response's headers show, or nil.
func DivisionOf(header http.Header) *Division {
	for i := range all {
		if p := &all[i]; p.divide != nil {
			if division := p.divide(header); division != nil {
				return division
			}
		} else if p.division != nil && p.isMarked(header) {
			return p.division
		}
	}
	return nil
}

// DivisionAt returns the division of a host that is known by name, or nil. It
// guards the requests that leave before the first response.
func DivisionAt(host string) *Division {
	if host == gitHubHost {
		return gitHubInFull
	}
	return nil
}
