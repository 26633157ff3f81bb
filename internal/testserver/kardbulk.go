package testserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
)

// kardRoute is one of Kard's bulk routes, which take {"data":[element,…]}.
type kardRoute struct {
	path          *regexp.Regexp
	most, success int
	// allOrNothing says that the route has no 207.
	allOrNothing bool
}

var kardRoutes = []kardRoute{
	{regexp.MustCompile(`^/v2/issuers/[^/]+/(transactions|fraud)$`), 500, http.StatusAccepted, false},
	{regexp.MustCompile(`^/v2/issuers/[^/]+/users$`), 100, http.StatusCreated, false},
	{regexp.MustCompile(`^/v2/issuers/[^/]+/users/[^/]+/attributions$`), 100, http.StatusAccepted, true},
}

type kardProblem struct {
	Status string      `json:"status"`
	Title  string      `json:"title"`
	Detail string      `json:"detail"`
	ID     string      `json:"id,omitempty"`
	Source *kardSource `json:"source,omitempty"`
}

type kardSource struct {
	Pointer string `json:"pointer"`
}

// kardBulk answers a request to a bulk route, and returns the elements that it
// applies. It returns no answer if the request is not one, or holds no list.
//
// An element with no id or no type draws a 400 that points at it, and then
// nothing is applied. One that holds "invalid":true, or a negative amount, fails
// alone, in a 207 that names its id. An id that was sent before is applied again.
func kardBulk(r *http.Request, body []byte) (answer *reply, applied []json.RawMessage) {
	if r.Method != http.MethodPost || !bytes.Contains(body, []byte(`"data"`)) {
		return nil, nil
	}
	for _, route := range kardRoutes {
		var request struct{ Data []json.RawMessage }
		if route.path.MatchString(r.URL.Path) && json.Unmarshal(body, &request) == nil && request.Data != nil {
			return route.take(request.Data)
		}
	}
	return nil, nil
}

func (route kardRoute) take(elements []json.RawMessage) (answer *reply, applied []json.RawMessage) {
	if len(elements) == 0 || len(elements) > route.most {
		return kardError(http.StatusBadRequest, fmt.Sprintf("data must hold from 1 to %d items", route.most)), nil
	}
	var malformed, failed []kardProblem
	for i, element := range elements {
		var fields struct {
			ID, Type   string
			Attributes struct{ Amount float64 }
		}
		_ = json.Unmarshal(element, &fields) // a field of another type counts as missing
		pointing := &kardSource{fmt.Sprintf("/data/%d", i)}
		switch {
		case fields.ID == "" || fields.Type == "":
			malformed = append(malformed, kardProblem{"400", "Bad Request", "Each item needs an id and a type, as strings", "", pointing})
		case markedInvalid(element):
			failed = append(failed, kardProblem{"422", "Unprocessable Entity", "The item is not valid", fields.ID, nil})
		case fields.Attributes.Amount < 0:
			failed = append(failed, kardProblem{"422", "Unprocessable Entity", "amount must not be negative", fields.ID, nil})
		default:
			applied = append(applied, element)
		}
	}
	if route.allOrNothing {
		malformed = append(malformed, failed...)
	}
	const queued = `"data":{"type":"job","id":"job-1","attributes":{"status":"queued"}}`
	switch {
	case len(malformed) > 0:
		return jsonReply(http.StatusBadRequest, "{"+kardErrors(malformed)+"}"), nil
	case len(failed) > 0:
		return jsonReply(http.StatusMultiStatus, "{"+queued+","+kardErrors(failed)+"}"), applied
	}
	return jsonReply(route.success, "{"+queued+"}"), applied
}

func kardErrors(problems []kardProblem) string {
	encoded, _ := json.Marshal(problems) // strings cannot fail to encode
	return `"errors":` + string(encoded)
}

// applyBulk enters each applied element in the ledger as a write of its own.
func (s *Server) applyBulk(r *http.Request, body []byte, write Write) *reply {
	if s.api.bulk == nil {
		return nil
	}
	answer, applied := s.api.bulk(r, body)
	s.stats.Applied += len(applied)
	for _, element := range applied {
		if write.Body = string(element); !s.options.NoLedger {
			s.ledger = append(s.ledger, write)
		}
	}
	return answer
}
