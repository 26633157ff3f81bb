package below

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/repeat"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// This file keeps what a base transport adds to a request from following a redirect to another origin.

// ownOrigin goes around a transport that would add its token wherever a redirect leads.
type ownOrigin struct{ withToken, without http.RoundTripper }

func (o ownOrigin) RoundTrip(req *http.Request) (*http.Response, error) {
	if call.LeftOrigin(req) {
		return o.without.RoundTrip(req)
	}
	return o.withToken.RoundTrip(req)
}

// isOAuth2 knows oauth2's transport by name, so that the core need not import it.
func isOAuth2(transport http.RoundTripper) bool {
	held := reflect.Indirect(reflect.ValueOf(transport))
	return held.IsValid() && held.Type().PkgPath() == "golang.org/x/oauth2" && held.Type().Name() == "Transport"
}

// layers lists a stack of transports from the top, for as long as each holds just one other.
func layers(transport http.RoundTripper) (stack []http.RoundTripper) {
	for len(stack) < deepest {
		stack = append(stack, transport)
		var inner []http.RoundTripper
		switch known := transport.(type) {
		case ownOrigin:
			inner = append(inner, known.without)
		case *retryablehttp.RoundTripper:
			if known.Client != nil && known.Client.HTTPClient != nil {
				inner = append(inner, known.Client.HTTPClient.Transport)
			}
		case *http.Transport:
		default:
			inner = transportsIn(reflect.Indirect(reflect.ValueOf(transport)))
		}
		if len(inner) != 1 {
			break
		}
		transport = cmp.Or(inner[0], http.DefaultTransport)
	}
	return stack
}

// transportsIn reads a wrapper's fields, exported or not, and changes none.
func transportsIn(wrapper reflect.Value) (inner []http.RoundTripper) {
	if wrapper.IsValid() && !wrapper.CanAddr() {
		copied := reflect.New(wrapper.Type()).Elem()
		copied.Set(wrapper)
		wrapper = copied
	}
	for _, field := range fieldsOf(wrapper) {
		if field.Type().Implements(roundTripper) && (field.Type() == roundTripper || !field.IsZero()) {
			held, _ := reflect.TypeAssert[http.RoundTripper](reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
			inner = append(inner, held)
		}
	}
	return inner
}

// plainTransport returns net/http's transport from the foot of a stack, or its default if none is in sight.
func plainTransport(stack []http.RoundTripper) http.RoundTripper {
	if plain, is := stack[len(stack)-1].(*http.Transport); is {
		return plain
	}
	return http.DefaultTransport
}

// transportsOwn are the headers that net/http adds, or that say nothing of who is calling.
var transportsOwn = []string{"host", "user-agent", "accept", "accept-encoding", "accept-language", "content-type", "proxy-authorization"}

// sendAbroad sends a read to another origin. Any other header that base adds
// may be a credential, so that request is cut off unsent, and goes by plain instead.
func sendAbroad(base, plain http.RoundTripper, req *http.Request) (*http.Response, error) {
	var (
		mu    sync.Mutex
		conn  net.Conn
		added bool
	)
	ctx, cancel := context.WithCancel(req.Context())
	resp, err := sendTraced(ctx, cancel, base, req, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			mu.Lock()
			defer mu.Unlock()
			conn = info.Conn
		},
		WroteHeaderField: func(name string, _ []string) {
			mu.Lock()
			defer mu.Unlock()
			name = strings.ToLower(name)
			harmless := strings.HasPrefix(name, ":") || slices.Contains(transportsOwn, name) || repeat.ChangesEachAttempt(name) && !secret.NamesCredential(name)
			if conn != nil && !harmless && call.HeaderValue(req.Header, name) == "" {
				added = true
				cancel()
				_ = conn.Close()
			}
		},
	})
	mu.Lock()
	cutOff := added && err != nil
	mu.Unlock()
	if cutOff {
		return plain.RoundTrip(req)
	}
	return resp, err
}
