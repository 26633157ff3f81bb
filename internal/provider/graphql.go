package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// worked is the rule that holds on every server: an error that reports work done
// is never sent again, and nor is a GraphQL answer that holds any data.
var worked = provider{explain: func(r *Response) Finding {
	if r.graphQLAnswer().holdsData() || r.Status >= http.StatusBadRequest && !r.Read && ReportIn(r.Body, r.GraphQL, true).Worked {
		return Finding{Cause: Executed}
	}
	return Finding{}
}}

// IsGraphQL says whether a response is to a GraphQL request. Such servers
// refuse with a 200, so theirs are the only successes whose bodies are read.
func IsGraphQL(req *http.Request, header http.Header) bool {
	path := req.URL.Path
	return strings.Contains(path, "graphql") || strings.Contains(path, "GraphQL") ||
		first(header, "X-Ratelimit-Resource") == "graphql" || strings.HasPrefix(first(header, "Content-Type"), "application/graphql")
}

type graphQLAnswer struct {
	Data   presence
	Errors []graphQLError
	// Extensions is read by the provider that knows its shape.
	Extensions json.RawMessage
}

type graphQLError struct {
	Message, Type   string
	Locations, Path json.RawMessage
	Extensions      struct{ Code string }
}

// presence records that a value is an object with something in it, without keeping it.
type presence bool

func (p *presence) UnmarshalJSON(value []byte) error {
	*p = presence(holdsData(value))
	return nil
}

func holdsData(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) && !isEmpty(value) }

// graphQLAnswer parses the body once. It is empty for any other kind of response.
func (r *Response) graphQLAnswer() *graphQLAnswer {
	if r.answer == nil {
		r.answer = &graphQLAnswer{}
		if r.GraphQL {
			*r.answer = parse[graphQLAnswer](r)
		}
	}
	return r.answer
}

func (a *graphQLAnswer) holdsData() bool { return bool(a.Data) }

// turnedAway says whether the answer holds no data, and an error that matches.
func (a *graphQLAnswer) turnedAway(matches func(graphQLError) bool) bool {
	return !a.holdsData() && slices.ContainsFunc(a.Errors, matches)
}

// isGraphQL knows an answer by its shape, on a route with another name.
func (o outcome) isGraphQL() bool {
	if !bytes.HasPrefix(o.Data, []byte("{")) && string(o.Data) != "null" {
		return false
	}
	if len(o.Errors) > 0 {
		for e := range elements[graphQLError](o.Errors) {
			return e.Message != ""
		}
	}
	return bytes.Equal(o.Data, cut) || bytes.Equal(o.Errors, cut)
}

// invalidCodes are Apollo's, for a request that it could not parse or validate.
var invalidCodes = []string{"GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED"}

func (r *Report) readGraphQL(top outcome, body []byte) {
	r.Worked = r.Worked || holdsData(top.Data)
	if r.Errors == nil {
		return
	}
	for _, value := range Fields(top.Data) {
		if string(value) != "null" {
			return
		}
	}
	r.Denial = body
	// The specification leaves out "data" only if execution never began. Servers
	// that crash leave it out too, so each error must point into the request's text.
	for e := range elements[graphQLError](top.Errors) {
		invalid := !isEmpty(e.Locations) && isEmpty(e.Path) || slices.Contains(invalidCodes, e.Extensions.Code)
		if r.NeverRan = invalid && top.Data == nil; !r.NeverRan {
			return
		}
	}
}

// userErrors finds a mutation's own list of errors at any depth. Inside a string, the quotes would be escaped.
var userErrors = regexp.MustCompile(`[{,]\s*"\w*[uU]serErrors"\s*:\s*(\[\s*[^\]\s])`)

func (r *Report) readUserErrors(data []byte) {
	if r.Errors != nil || !bytes.Contains(data, []byte(`serErrors"`)) {
		return
	}
	if at := userErrors.FindSubmatchIndex(data); at != nil {
		list := json.RawMessage(data[at[2]:])
		var whole json.RawMessage
		if json.NewDecoder(bytes.NewReader(list)).Decode(&whole) == nil {
			list = whole
		}
		r.Errors = list
	}
}
