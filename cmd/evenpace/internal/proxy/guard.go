package proxy

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Guard keeps web pages out. Any page can make a browser call an address on the
// user's own machine, and the proxy would add its credentials to that call.
type Guard struct {
	// Remote says that the listener is not on loopback, so callers may know it by any IP address.
	Remote bool
	// Names are the host names, besides localhost, that callers may use.
	Names []string
}

var crossOrigin http.CrossOriginProtection

func (g Guard) check(r *http.Request) *denial {
	if !g.knows(r.Host) {
		return &denial{http.StatusForbidden, "the Host header does not name this proxy; to allow a name, start it with --allow-host"}
	}
	if fromAnotherSite(r) {
		return &denial{http.StatusForbidden, "a web page may not use this proxy"}
	}
	return nil
}

// knows stops a page whose owner has pointed its own name at this machine. The
// port is not compared, since a tunnel or a container may change it.
func (g Guard) knows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if slices.ContainsFunc(g.Names, func(allowed string) bool { return strings.EqualFold(allowed, name) }) {
		return true
	}
	if address, err := netip.ParseAddr(name); err == nil {
		return g.Remote || address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

func fromAnotherSite(r *http.Request) bool {
	// CrossOriginProtection passes every read, but here a read spends the limit and the credentials.
	if crossOrigin.Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header, URL: r.URL}) != nil {
		return true
	}
	if r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != "" {
		return false
	}
	// Over plain HTTP to another machine, a browser that fetches an image sends neither of those.
	if referer := r.Referer(); referer != "" {
		page, err := url.Parse(referer)
		return err != nil || page.Host != r.Host
	}
	// A page can withhold the Referer too. PowerShell also calls itself Mozilla, but names no language.
	return strings.HasPrefix(r.UserAgent(), "Mozilla/") && r.Header.Get("Accept-Language") != ""
}

// wrap puts the guard before a handler.
func (g Guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if denied := g.check(r); denied != nil {
			http.Error(w, denied.reason, denied.status)
			return
		}
		next.ServeHTTP(w, r)
	})
}
