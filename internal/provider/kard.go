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

// Declaration is the user's word that the hosts are Kard's, so that any rate is
// kept for each issuer. throttle.Config embeds it, which lets package client
// pass it on without a public field. So it must have no exported field or method.
type Declaration struct{ kard bool }

func (d *Declaration) self() *Declaration { return d }

type declarer interface{ self() *Declaration }

// DeclareKard records the declaration in a struct that embeds one.
func DeclareKard(config declarer) { config.self().kard = true }

// DeclaresKard says whether DeclareKard was called on config.
func DeclaresKard(config declarer) bool { return config.self().kard }
