package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
	"github.com/evenpace-go/evenpace/throttle"
)

// idleConnections to the API cover 5,000 calls a second at 200 ms.
const idleConnections = 1024

// Options are the flags of "evenpace proxy".
type Options struct {
	To, Listen, Admin                    string
	Headers, AllowHosts                  []string
	AllowRemoteCredentials, AllowAnyUser bool
	NoRetries                            bool
	Bounds                               Bounds
	Drain                                time.Duration
	API                                  wiring.Flags
}

// Run serves until ctx ends, and drains. It prints its addresses to out.
func Run(ctx context.Context, o *Options, out, notices io.Writer) error {
	to, use, err := o.target()
	if err != nil {
		return err
	}
	logger := log.New(notices, "", log.Ltime)
	use.Notices, use.Options = notices, []client.Option{logHolds(logger)}
	if o.NoRetries {
		use.Options = append(use.Options, client.WithoutRetries())
	}
	address, guard, err := o.resolve(o.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen: %w", err)
	case to.Host == address.String():
		return errors.New("--to is the proxy's own address")
	case guard.Remote && !o.AllowRemoteCredentials && o.mayAddCredentials(use):
		return errors.New("--listen is not on loopback, so anyone who can reach it could use what -H, --to or --token-url adds; " +
			"if that is meant, pass --allow-remote-credentials")
	}
	var watcher *admin
	if o.Admin != "" {
		var watch client.Option
		if watcher, watch, err = newAdmin(); err != nil {
			return err
		}
		use.Options = append(use.Options, watch)
	}
	api, err := wiring.Connect(&o.API, use)
	if err != nil {
		return err
	}
	defer api.Close()
	keyHeader := api.Paced.KeyHeader()
	if use.Header.Get(keyHeader) != "" {
		return fmt.Errorf("-H sets %s, so every write would have one key, and the API would drop all but the first", keyHeader)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	config := Config{
		To: to, Header: use.Header, Client: api.Client, Query: use.SecretQuery, KeyHeader: keyHeader, Guard: guard, Bounds: o.Bounds, Log: logger,
	}
	if o.mayAddCredentials(use) && !o.AllowAnyUser && !o.AllowRemoteCredentials {
		config.Owner = ownerOf(listener)
	}
	p := New(config)
	// The API's path is left out, since some keep a credential there.
	greeting := fmt.Sprintf("Listening on http://%s%s, and forwarding to %s://%s.\n", listener.Addr(), config.Owner.prefix(), to.Scheme, to.Host)
	if watcher != nil {
		served, stop, err := o.startAdmin(ctx, watcher, p)
		if err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		defer stop()
		greeting += fmt.Sprintf("Serving /healthz, /snapshot and /metrics on http://%s.\n", served)
	}
	fmt.Fprint(out, greeting)
	go p.trimGarbage(ctx)
	return p.Serve(ctx, listener, o.Drain)
}

func logHolds(logger *log.Logger) client.Option {
	return client.WithHooks(client.Hooks{OnHold: func(state throttle.State) {
		logger.Printf("%s: %s", state.Scope, cmp.Or(state.Summary(), "no call is held back"))
	}})
}

// target reads --to and -H. The query is added as each call leaves, where no error can quote it.
func (o *Options) target() (to *url.URL, use wiring.Use, err error) {
	use = wiring.Use{
		Relay:       func(base http.RoundTripper) http.RoundTripper { return upstream{base, o.API.AttemptTimeout} },
		Connections: idleConnections, Secrets: append(environ.Values(o.Headers...), environ.Secrets(o.To)...),
	}
	address, query, _ := strings.Cut(strings.TrimSpace(o.To), "?")
	if address, err = environ.Expand(address); err == nil {
		use.SecretQuery, err = environ.Escaped(query, url.QueryEscape)
	}
	if err == nil {
		to, err = httptext.ParseURL(address)
	}
	switch {
	case err != nil:
		return nil, use, fmt.Errorf("--to: %w", err)
	case to.User != nil:
		return nil, use, errors.New("--to: give the user and password in an Authorization header, with -H")
	case strings.ContainsAny(address+query, "# "):
		return nil, use, errors.New("--to: write %23 for # and %20 for a space")
	}
	if use.Header, err = httptext.ExpandHeaders(o.Headers, environ.Expand); err != nil {
		return nil, use, fmt.Errorf("--header %w", err)
	}
	return to, use, nil
}

// mayAddCredentials suspects whatever is not known to be harmless, since a credential can have any name.
func (o *Options) mayAddCredentials(use wiring.Use) bool {
	return o.API.TokenURL != "" || use.SecretQuery != "" || strings.Contains(o.To, "${") || hasSuspect(use.Header)
}

func hasSuspect(header http.Header) bool {
	for name := range header {
		if !httptext.IsHarmless(name) && name != "Host" && !strings.HasSuffix(name, "-Version") {
			return true
		}
	}
	return false
}

// resolve takes a port with no host to mean loopback.
func (o *Options) resolve(text string) (*net.TCPAddr, Guard, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return nil, Guard{}, errors.New("write it as host:port, as in 127.0.0.1:8080")
	}
	host = cmp.Or(host, "127.0.0.1")
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, Guard{}, err
	}
	guard := Guard{Remote: !address.IP.IsLoopback(), Names: []string{host}}
	for _, name := range o.AllowHosts {
		guard.Names = append(guard.Names, (&url.URL{Host: name}).Hostname())
	}
	return address, guard, nil
}

func (o *Options) startAdmin(ctx context.Context, watcher *admin, p *Proxy) (served net.Addr, stop func(), err error) {
	address, guard, err := o.resolve(o.Admin)
	if err == nil {
		err = watcher.observe(p)
	}
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	return listener.Addr(), watcher.start(ctx, listener, guard, p), nil
}
