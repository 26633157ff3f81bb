package repeat

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// This file recognises the POSTs that change nothing, and so may be repeated.

// longestQuery is how much of a body is looked at. A longer one counts as a write.
const longestQuery = 256 << 10

// tokenPaths end the paths of Kard's and others' token requests. A bare /token may as well store a card.
var tokenPaths = []string{"/auth/token", "/oauth/token", "/oauth2/token", "/access_token", "/access_tokens"}

// oauthGrant matches OAuth's grant types. A grant of shares or of money has a type too.
var oauthGrant = regexp.MustCompile(`^(?:urn:|https?:|password$)|(?:_credentials?|_token|_code)$`)

func asksForToken(req *http.Request, body []byte) bool {
	const grantType = "grant_type"
	if oauthGrant.MatchString(req.URL.Query().Get(grantType)) || slices.ContainsFunc(tokenPaths, func(end string) bool { return strings.HasSuffix(req.URL.Path, end) }) {
		return true
	}
	if !bytes.Contains(body, []byte(grantType)) {
		return false
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil {
		return oauthGrant.Match(bytes.Trim(fields[grantType], `"`))
	}
	form, _ := url.ParseQuery(string(body))
	return oauthGrant.MatchString(form.Get(grantType))
}

// isGraphQLQuery takes a body of one operation or a list of them, in JSON, or a bare document.
func isGraphQLQuery(body []byte) bool {
	type operation struct{ Query string }
	var one operation
	if json.Unmarshal(body, &one) == nil {
		return onlyQueries(one.Query)
	}
	var several []operation
	if json.Unmarshal(body, &several) == nil {
		return len(several) > 0 && !slices.ContainsFunc(several, func(o operation) bool { return !onlyQueries(o.Query) })
	}
	return bytes.HasPrefix(body, []byte("query ")) && onlyQueries(string(body))
}

var (
	graphQLStart = regexp.MustCompile(`^(?:\s|#.*)*(?:query\b|fragment\b|\{\s*\w)`)
	graphQLToken = regexp.MustCompile(`(?s:"""(?:\\"""|.)*?""")|"(?:\\.|[^"\\])*"|#.*|\w+|[{}]`)
)

// onlyQueries says whether document is GraphQL, and defines no mutation.
func onlyQueries(document string) bool {
	if !graphQLStart.MatchString(document) {
		return false
	}
	depth, selects := 0, false
	for _, token := range graphQLToken.FindAllString(document, -1) {
		switch {
		case token == "{":
			depth, selects = depth+1, true
		case token == "}":
			depth--
		case token == "mutation" && depth == 0:
			return false
		}
	}
	return selects && depth == 0
}
