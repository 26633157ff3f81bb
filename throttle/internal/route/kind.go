package route

import (
	"net/http"
	"strings"
)

// routeID is the hash of a route, a path with its ids left out, since a path
// can hold a token. It is FNV-1a, which is the same in every run, and never zero.
type routeID uint64

const fnvOffset, fnvPrime routeID = 14695981039346656037, 1099511628211

func (id routeID) and(text string) routeID {
	for i := range len(text) {
		id = (id ^ routeID(text[i])) * fnvPrime
	}
	return (id ^ '/') * fnvPrime
}

func routeOf(req *http.Request) routeID {
	id := fnvOffset
	for segment := range strings.SplitSeq(req.URL.Path, "/") {
		id = id.and(withoutID(segment))
	}
	return id | 1
}

// withoutID makes all the segments that look like ids the same.
func withoutID(segment string) string {
	for i := range len(segment) {
		if '0' <= segment[i] && segment[i] <= '9' {
			return "#"
		}
	}
	return segment
}

// Kind is the same for requests of one method, host and route.
func Kind(req *http.Request) uint64 { return uint64(routeOf(req).and(req.Method).and(req.URL.Host)) }
