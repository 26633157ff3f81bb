package route

import (
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// issuers follows Kard's accounts. Its tokens rotate, so the limit follows the
// issuer in the path.
type issuers struct {
	byToken map[string]string // by the hash of the token
	only    string
	many    bool
}

func issuerOf(root admit.Name, req *http.Request) string {
	rest, named := strings.CutPrefix(req.URL.Path, "/v2/issuers/")
	if !named || root.Host == "" {
		return ""
	}
	issuer, _, _ := strings.Cut(rest, "/")
	return issuer
}

// find returns a request's issuer, given the one that its path names, if any.
func (i *issuers) find(req *http.Request, named string) string {
	switch {
	case named == "" && i.many:
		return i.byToken[secret.Fingerprint(req)]
	case named == "":
		return i.only
	case i.only == "":
		i.only = strings.Clone(named)
	}
	i.many = i.many || named != i.only
	if token := secret.Fingerprint(req); token != "" && i.byToken[token] != named {
		if i.byToken == nil || len(i.byToken) >= maxEntries {
			i.byToken = map[string]string{}
		}
		i.byToken[token] = strings.Clone(named)
	}
	return named
}
