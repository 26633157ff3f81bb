package provider

import (
	"net/http"
	"strings"
)

// Kard limits how fast an issuer's traffic grows, and states nothing in headers.
var kard = provider{explain: explainKard}

func explainKard(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	// The shape alone is JSON:API's, which many servers share.
	for _, problem := range parse[struct {
		Errors []struct{ Status, Detail string }
	}](r).Errors {
		if problem.Status == "429" && strings.Contains(problem.Detail, "issuer") {
			return Finding{Cause: Ramped}
		}
	}
	return Finding{}
}

// IsKardHost says whether a host is known by its name to be Kard's.
func IsKardHost(host string) bool { return strings.HasSuffix(host, ".getkard.com") }

// KardIssuer returns the issuer that a path names, or "".
func KardIssuer(path string) string {
	rest, named := strings.CutPrefix(path, "/v2/issuers/")
	if !named {
		if rest, named = strings.CutPrefix(path, "/v2/auth/issuers/"); !named {
			return ""
		}
	}
	issuer, _, _ := strings.Cut(rest, "/")
	return issuer
}
