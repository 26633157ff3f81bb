package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxMessage = 300
	// problemsShown is how many of the errors in a list make up a message.
	problemsShown = 3
)

var htmlTitle = regexp.MustCompile(`(?is)^<.*?<title>(.*?)</title>`)

// MessageIn returns, on one line, what a body says was wrong, or "" if it says nothing.
func MessageIn(body []byte) string {
	body = bytes.TrimSpace(body)
	start := body[:min(len(body), 16*maxMessage)]
	text := string(start)
	switch parsed, isJSON := ParseError(body); {
	case isJSON && len(body) <= len("null"), !utf8.Valid(body):
		return ""
	case isJSON:
		text = cmp.Or(wordsOf(parsed), bareError(body), text)
	case bytes.HasPrefix(body, []byte("data:")), bytes.HasPrefix(body, []byte("event:")):
		return "" // the start of an event stream says nothing of how it ended
	case htmlTitle.Match(start):
		text = string(htmlTitle.FindSubmatch(start)[1])
	}
	if text = strings.Join(strings.Fields(text), " "); len(text) > maxMessage {
		text = text[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

func wordsOf(parsed ErrorBody) string {
	words := func(p Problem) string { return cmp.Or(p.Detail, p.Title, p.Code) }
	if len(parsed.Listed) < 2 || parsed.Main != parsed.Listed[0] {
		return words(parsed.Main)
	}
	var all []string
	for _, problem := range parsed.Listed[:min(len(parsed.Listed), problemsShown)] {
		if text := words(problem); text != "" {
			all = append(all, text)
		}
	}
	return strings.Join(all, "; ")
}

// bareError reads an error that is only a string, alone or as Slack and OAuth2 give it.
func bareError(body []byte) (text string) {
	var fields struct {
		Error       string
		Description string `json:"error_description"`
	}
	if json.Unmarshal(body, &text) != nil {
		_ = json.Unmarshal(body, &fields) // any other shape has no such string
	}
	return cmp.Or(text, fields.Description, fields.Error)
}
