package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// graphQL is the rule that all GraphQL servers share: an answer that holds any
// data has done something, whatever its errors say, and is never sent again.
var graphQL = provider{explain: func(r *Response) Finding {
	if r.graphQLAnswer().holdsData() {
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
	Message, Type string
	Extensions    struct{ Code string }
}

// presence records that a value is neither null nor an empty object, without keeping it.
type presence bool

func (p *presence) UnmarshalJSON(value []byte) error {
	*p = string(value) != "null" && len(bytes.Trim(value, "{} \t\r\n")) > 0
	return nil
}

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
