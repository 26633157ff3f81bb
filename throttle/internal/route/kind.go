package route

import "net/http"

// routeID is the hash of a route, a path with its ids left out, since a path
// can hold a token. It is FNV-1a, which is the same in every run, and never zero.
type routeID uint64

const fnvOffset, fnvPrime routeID = 14695981039346656037, 1099511628211

func (id routeID) with(char byte) routeID { return (id ^ routeID(char)) * fnvPrime }

func (id routeID) and(text string) routeID {
	for i := range len(text) {
		id = id.with(text[i])
	}
	return id
}

// routeOf takes any segment with a digit for an id. It makes one pass, since every request pays for it.
func routeOf(req *http.Request) routeID {
	path, id, beforeSegment, isID := req.URL.Path, fnvOffset, fnvOffset, false
	for i := range len(path) {
		switch char := path[i]; {
		case char == '/':
			id = id.with(char)
			beforeSegment, isID = id, false
		case '0' <= char && char <= '9':
			id, isID = beforeSegment.with('#'), true
		case !isID:
			id = id.with(char)
		}
	}
	return id | 1
}

// Kind is the same for requests of one method, host and route.
func Kind(req *http.Request) uint64 { return uint64(routeOf(req).and(req.Method).and(req.URL.Host)) }
