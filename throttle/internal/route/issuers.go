package route

import (
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// issuers follows Kard's accounts. Its tokens rotate, so the limit follows the
// issuer in the path.
//
// Another host may have such paths too. So until the host proves to be Kard's,
// all its requests share one scope. That is named after the first issuer, which
// is right for Kard's usual user, who has only one.
type issuers struct {
	proven  bool
	byToken map[string]string // by the hash of the token
	only    string
	many    bool
}

// issuerOf returns the issuer in the path, unless the user has named the
// account, or has given the whole host a rate without saying that it is Kard's.
func (t *Table) issuerOf(root admit.Name, req *http.Request) string {
	if root.Host == "" || t.paced && !t.perIssuer {
		return ""
	}
	return provider.KardIssuer(req.URL.Path)
}

// find returns a request's issuer, given the one that its path names, if any.
func (i *issuers) find(req *http.Request, named string) string {
	if i.only == "" {
		i.only = strings.Clone(named)
	}
	i.many = i.many || named != "" && named != i.only
	switch {
	case !i.proven, named == "" && !i.many:
		return i.only
	case named == "":
		return i.byToken[secret.Fingerprint(req)]
	}
	if token := secret.Fingerprint(req); token != "" && i.byToken[token] != named {
		if i.byToken == nil || len(i.byToken) >= maxEntries {
			i.byToken = map[string]string{}
		}
		i.byToken[token] = strings.Clone(named)
	}
	return named
}
