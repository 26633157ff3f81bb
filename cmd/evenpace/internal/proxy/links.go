package proxy

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
)

var linkTarget = regexp.MustCompile(`<[^<>]*>`)

// relink points an answer's links to the API at the proxy, which the caller
// knows as host. A next page would otherwise be fetched unpaced, and with no credential.
func (p *Proxy) relink(header http.Header, from *url.URL, host string) {
	for _, name := range []string{"Location", "Content-Location", "Operation-Location"} {
		for i, value := range header[name] {
			header[name][i] = p.throughProxy(value, from, host)
		}
	}
	for i, value := range header["Link"] {
		header["Link"][i] = linkTarget.ReplaceAllStringFunc(value, func(target string) string {
			return "<" + p.throughProxy(target[1:len(target)-1], from, host) + ">"
		})
	}
}

func (p *Proxy) throughProxy(link string, from *url.URL, host string) string {
	config := &p.config
	base := strings.TrimSuffix(config.To.EscapedPath(), "/")
	given, err := url.Parse(link)
	if err != nil || given.Host == "" && base == "" && config.Owner.Token == "" && config.Query == "" {
		return link
	}
	httptext.KeepEscapes(given)
	target := from.ResolveReference(given)
	origin := httptext.Origin(target)
	if origin != httptext.Origin(config.To) && origin != httptext.Origin(&url.URL{Scheme: config.To.Scheme, Host: config.Header.Get("Host")}) {
		return link
	}
	// The proxy adds these again, and they may be a credential.
	target.RawQuery = httptext.WithoutParameters(target.RawQuery, config.Query)
	// What lies outside the path in --to cannot be reached through the proxy.
	if path := target.EscapedPath(); strings.HasPrefix(path+"/", base+"/") {
		target.Scheme, target.Host, target.User = "http", host, nil
		setPath(target, config.Owner.prefix()+path[len(base):])
	}
	return target.String()
}

func setPath(u *url.URL, escaped string) {
	u.Path, _ = url.PathUnescape(escaped)
	u.RawPath = escaped
}
