package route

import "net/http"

// ID is the hash of a route, a path with its ids left out, since a path
// can hold a token. It is FNV-1a, which is the same in every run, and never zero.
type ID uint64

const fnvOffset, fnvPrime ID = 14695981039346656037, 1099511628211

func (id ID) with(char byte) ID { return (id ^ ID(char)) * fnvPrime }

func (id ID) and(text string) ID {
	for i := range len(text) {
		id = id.with(text[i])
	}
	return id
}

// Of returns a request's route, and takes any segment with a digit for an id.
// It makes one pass, since every request pays for it.
func Of(req *http.Request) ID {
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

// Kind is the same for the route's requests of one method and host.
func (id ID) Kind(req *http.Request) uint64 { return uint64(id.and(req.Method).and(req.URL.Host)) }
