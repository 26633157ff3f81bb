package below

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/go-retryablehttp"
)

// deepest bounds the search, since transports can refer to one another.
const deepest = 8

var roundTripper = reflect.TypeFor[http.RoundTripper]()

// tame looks through a stack of transports for go-retryablehttp's and oauth2's.
// If it finds one, it returns a copy of the stack down to there.
func tame(transport http.RoundTripper, depth int) (tamed http.RoundTripper, changed bool) {
	if retrying, is := transport.(*retryablehttp.RoundTripper); is && depth > 0 {
		return withoutRetries(retrying, depth), true
	}
	original := reflect.Indirect(reflect.ValueOf(transport))
	if depth == 0 || original.Kind() != reflect.Struct {
		return transport, false
	}
	if keepsCount(original.Type()) {
		return aroundOAuth2(transport, depth)
	}
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	for _, field := range fieldsOf(copied.Elem()) {
		if field.Type() != roundTripper {
			continue
		}
		// A wrapper's field is seldom exported, and this one is in our own copy.
		inner := (*http.RoundTripper)(field.Addr().UnsafePointer())
		if tamed, found := tame(*inner, depth-1); found {
			*inner, changed = tamed, true
		}
	}
	if changed && reflect.TypeOf(transport).Kind() == reflect.Pointer {
		transport, _ = reflect.TypeAssert[http.RoundTripper](copied)
	} else if changed {
		transport, _ = reflect.TypeAssert[http.RoundTripper](copied.Elem())
	}
	if isOAuth2(transport) {
		return ownOrigin{withToken: transport, without: layers(transport)[1]}, true
	}
	return transport, changed
}

// aroundOAuth2 is for a wrapper that cannot be copied. If oauth2's transport is under it, a redirect goes around both.
func aroundOAuth2(wrapper http.RoundTripper, depth int) (tamed http.RoundTripper, changed bool) {
	stack := layers(wrapper)
	at := slices.IndexFunc(stack[:len(stack)-1], isOAuth2)
	if at < 0 {
		return wrapper, false
	}
	without, _ := tame(stack[at+1], depth-1)
	return ownOrigin{withToken: wrapper, without: without}, true
}

// keepsCount says whether a type holds a lock or a number, from which a copy would drift apart.
func keepsCount(held reflect.Type) bool {
	if held.Kind() != reflect.Struct {
		return held.Kind() >= reflect.Int && held.Kind() <= reflect.Array
	}
	for field := range held.Fields() {
		if keepsCount(field.Type) {
			return true
		}
	}
	return strings.HasPrefix(held.PkgPath(), "sync")
}

func fieldsOf(value reflect.Value) (fields []reflect.Value) {
	for i := 0; value.Kind() == reflect.Struct && i < value.NumField(); i++ {
		fields = append(fields, value.Field(i))
	}
	return fields
}

// withoutRetries returns a copy that sends each request once. Its own retries
// would pass the pacer by, and repeat a write after a lost reply or a 500. Its
// hooks, logger and timeout still apply.
func withoutRetries(retrying *retryablehttp.RoundTripper, depth int) http.RoundTripper {
	theirs := cmp.Or(retrying.Client, retryablehttp.NewClient())
	inner := *cmp.Or(theirs.HTTPClient, &http.Client{})
	inner.Transport, _ = tame(inner.Transport, depth-1)
	if inner.CheckRedirect == nil {
		// Followed down there, a redirect to a 429 would pass for a refusal of the write itself.
		inner.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &inner, Logger: theirs.Logger, RequestLogHook: theirs.RequestLogHook, ResponseLogHook: theirs.ResponseLogHook,
		CheckRetry:   func(context.Context, *http.Response, error) (bool, error) { return false, nil },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// isStandard says whether a stack is net/http's transport under none but those that tame knows.
func isStandard(transport http.RoundTripper) bool {
	switch known := transport.(type) {
	case ownOrigin:
		return isOAuth2(known.withToken) && isStandard(known.without)
	case *retryablehttp.RoundTripper:
		return isStandard(cmp.Or(known.Client.HTTPClient.Transport, http.DefaultTransport))
	}
	_, standard := transport.(*http.Transport)
	return standard
}
