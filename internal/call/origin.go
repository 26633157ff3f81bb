package call

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// LeftOrigin says whether redirects have led req, at any hop, away from the
// scheme, host and port that were called. A move to HTTPS is not leaving.
func LeftOrigin(req *http.Request) bool {
	for ; req.Response != nil && req.Response.Request != nil; req = req.Response.Request {
		from, to := req.Response.Request.URL, req.URL
		same := from.Scheme == to.Scheme && portOf(from) == portOf(to)
		upgraded := from.Scheme == "http" && portOf(from) == "80" && to.Scheme == "https" && portOf(to) == "443"
		if !strings.EqualFold(from.Hostname(), to.Hostname()) || !same && !upgraded {
			return true
		}
	}
	return false
}

func portOf(address *url.URL) string {
	if address.Scheme == "https" {
		return cmp.Or(address.Port(), "443")
	}
	return cmp.Or(address.Port(), "80")
}
