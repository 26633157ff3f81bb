package proxy

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
)

// Owner keeps the machine's other users from spending the credentials that the
// proxy adds. Its zero value lets everybody in.
type Owner struct {
	// User, if not nil, is the only one that is served.
	User *int
	// Token, if set, must be the first segment of each path. A program then needs
	// only another URL, as it would not with a header.
	Token string
}

// ownerOf serves this process's user, or uses a token where the system cannot say who is calling.
func ownerOf(listener net.Listener) Owner {
	if user, err := userOf(addressOf(listener.Addr()), netip.AddrPort{}); err == nil && user == os.Geteuid() {
		return Owner{User: &user}
	}
	return Owner{Token: rand.Text()}
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort()
}

// prefix is what comes before the API's path in the proxy's URLs.
func (o Owner) prefix() string {
	if o.Token == "" {
		return ""
	}
	return "/" + o.Token
}

func (o Owner) check(r *http.Request) *denial {
	const advice = "; to serve every user of this machine, start it with --allow-any-user"
	if o.Token != "" {
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
		if subtle.ConstantTimeCompare([]byte(first), []byte(o.Token)) == 0 {
			return &denial{http.StatusForbidden, "use the whole address that the proxy printed when it started, with its token" + advice}
		}
	}
	if c := callerOf(r); o.User != nil && !c.isOwner {
		user, err := userOf(addressOf(c.RemoteAddr()), addressOf(c.LocalAddr()))
		if c.isOwner = err == nil && user == *o.User; !c.isOwner {
			return &denial{http.StatusForbidden, "this proxy adds a credential, so it serves only the user who started it" + advice}
		}
	}
	return nil
}
