// Package route decides which of a host's limits a request counts against.
package route

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// maxEntries bounds each table. A full one is emptied, and learned again.
const maxEntries = 4096

// Lane is one limit on a host. The zero Lane is the host's own.
type Lane struct {
	// Owner is an issuer, or the hash of a credential.
	Owner string
	// Partition is the server's name for a quota, or Unrouted.
	Partition string
}

// Unrouted is the partition of the paths whose quota is not yet known.
const Unrouted = "?"

// Router learns a host's lanes from its traffic. Its zero value is ready.
type Router struct {
	// Owned says that the user has already told the owners apart.
	Owned bool

	perCredential bool
	issuers       map[string]string // by the hash of the token
	onlyIssuer    string
	manyIssuers   bool
	partitions    partitions
}

// Lane returns the request's lane, by what is known so far.
func (r *Router) Lane(req *http.Request) Lane {
	return Lane{Owner: r.owner(req), Partition: r.partitions.find(req)}
}

// Learn takes in a response's readings, and says whether any lane has moved.
func (r *Router) Learn(req *http.Request, readings []limit.Reading) (moved bool) {
	for _, reading := range readings {
		if reading.PerCredential && !r.perCredential && !r.Owned {
			r.perCredential, moved = true, true
		}
		if reading.Partition != "" {
			return r.partitions.learn(req, reading.Partition) || moved
		}
	}
	return moved
}

func (r *Router) owner(req *http.Request) string {
	if r.Owned {
		return ""
	}
	if r.perCredential {
		return Credential(req)
	}
	// Kard's tokens rotate, so its limit follows the issuer in the path.
	rest, named := strings.CutPrefix(req.URL.Path, "/v2/issuers/")
	issuer, _, _ := strings.Cut(rest, "/")
	switch {
	case named && issuer != "":
		r.sawIssuer(req, issuer)
		return issuer
	case r.manyIssuers:
		return r.issuers[Credential(req)]
	}
	return r.onlyIssuer
}

func (r *Router) sawIssuer(req *http.Request, issuer string) {
	if r.onlyIssuer == "" {
		r.onlyIssuer = strings.Clone(issuer)
	}
	r.manyIssuers = r.manyIssuers || issuer != r.onlyIssuer
	if token := Credential(req); token != "" && r.issuers[token] != issuer {
		if r.issuers == nil || len(r.issuers) >= maxEntries {
			r.issuers = map[string]string{}
		}
		r.issuers[token] = strings.Clone(issuer)
	}
}

// Credential is a hash of the headers that look like credentials, or empty.
func Credential(req *http.Request) string {
	var secrets []string
	for name, values := range req.Header {
		if len(values) > 0 && secret.Identifies(name) {
			secrets = append(secrets, values[0])
		}
	}
	if secrets == nil {
		return ""
	}
	slices.Sort(secrets)
	return Hash(strings.Join(secrets, "\n"))
}

// Hash stands for a secret in memory, in hooks and in a store.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
