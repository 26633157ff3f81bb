package call

import "net/http"

// Traces says whether a transport is known to report each connection that it
// uses, so that a failure with none proves that the request never left.
func Traces(base http.RoundTripper) bool {
	if adapted, is := base.(interface{ Traces() bool }); is {
		return adapted.Traces()
	}
	_, standard := base.(*http.Transport)
	return standard
}
