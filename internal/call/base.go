package call

import (
	"net/http"
	"reflect"
)

// Traces says whether a transport is known to report each connection that it
// uses, so that a failure with none proves that the request never left.
func Traces(base http.RoundTripper) bool {
	if _, standard := base.(*http.Transport); standard {
		return true
	}
	// oauth2's can fail to get a token. It is known by name, so that the core need not import it.
	wrapper := reflect.Indirect(reflect.ValueOf(base))
	if !wrapper.IsValid() || wrapper.Type().PkgPath() != "golang.org/x/oauth2" || wrapper.Type().Name() != "Transport" {
		return false
	}
	inner, _ := reflect.TypeAssert[http.RoundTripper](wrapper.FieldByName("Base"))
	if inner == nil {
		inner = http.DefaultTransport
	}
	return inner != base && Traces(inner)
}
