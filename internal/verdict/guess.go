package verdict

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/provider"
)

var nextPage = regexp.MustCompile(`(?i);\s*rel\s*=\s*("[^"]*\b)?next\b`)

// guess rules on a whole 2xx, where the user has not said what success is.
func guess(a *Answer, user Word) Ruling {
	if field := provider.FailsInHeader(a.Header); field != "" {
		return Ruling{Reason: "the answer has the header " + field, Doubt: WhatSucceeds}
	}
	if a.mayBeCut() {
		return Ruling{Reason: "the connection ended before the answer's JSON did", Doubt: WhatSucceeds}
	}
	if !a.Read {
		if ruling := denial(a, user); ruling.Fate != Done {
			return ruling
		}
	}
	if !a.Packed && slices.ContainsFunc(a.Header["Link"], nextPage.MatchString) {
		return Ruling{Fate: Incomplete, Reason: "the answer is only the first of several pages", Doubt: WhatSucceeds}
	}
	return Ruling{Fate: Done}
}

// mayBeCut says whether the connection ended where JSON was still to come.
func (a *Answer) mayBeCut() bool {
	return a.unframed && !a.start && strings.Contains(mediaTypeOf(a.Header), "json") && !isStream(a.Header) && !json.Valid(a.Body) &&
		!plainSuccess.Match(bytes.TrimSpace(a.Body))
}

// denial looks for the widespread ways in which a 2xx says that a write failed.
func denial(a *Answer, user Word) Ruling {
	doubt := func(reason string, quote []byte) Ruling {
		return Ruling{Reason: reason, Quote: quote, Doubt: WhatSucceeds}
	}
	body := bytes.TrimSpace(a.Body)
	if encoding := encodingOf(a.Header); len(body) > 0 && encoding != "" && decoders[encoding] == nil {
		return doubt("the answer cannot be read, since Accept-Encoding asked for "+encoding+" and not gzip", nil)
	}
	if flaw := a.notJSON(body); flaw != "" {
		return doubt(flaw, body)
	}
	report := a.Report()
	if mediaType := mediaTypeOf(a.Header); isStream(a.Header) && strings.Contains(mediaType, "json") {
		// A stream of JSON lines tells in its last how it ended.
		report = provider.ReportIn(body[bytes.LastIndexByte(body, '\n')+1:], a.GraphQL, a.Packed)
	}
	failures := report.Errors
	if failures == nil {
		failures = report.FailedPart
	}
	switch {
	case report.NeverRan:
		return Ruling{Fate: Rejected, Reason: "GraphQL found the request invalid"}
	case report.Denial != nil:
		return doubt("the answer says that it failed", report.Denial)
	case user.Named:
	case a.Packed && (failures != nil || a.Status == http.StatusMultiStatus && !user.Sought):
		return Ruling{Reason: "the answer to its pack tells of failures, and none was matched to an item", Quote: failures, Doubt: WhichFailed}
	case failures != nil:
		return doubt("the answer lists errors", failures)
	case a.Status == http.StatusMultiStatus && !a.Packed:
		return doubt("a 207 does not say that all went well", body)
	}
	return Ruling{Fate: Done}
}

var (
	// plainSuccess is text that frameworks label as HTML or JSON, though it is neither.
	plainSuccess = regexp.MustCompile(`(?i)^(ok|created|accepted|success|done)\W?$`)
	opensObject  = regexp.MustCompile(`^\[?\s*\{`)
	page         = regexp.MustCompile(`(?i)^<(!doctype html|html|head|body)\b`)
	loginPage    = regexp.MustCompile(`(?i)type=["']?password|<(title|h1)[^>]*>[^<]*\b(log|sign) ?-?(in|on)\b`)
)

// notJSON says what is amiss with a body that is neither one JSON value nor any other proper answer.
func (a *Answer) notJSON(body []byte) string {
	if len(body) == 0 || isStream(a.Header) || json.Valid(body) || plainSuccess.Match(body) {
		return ""
	}
	switch mediaType := mediaTypeOf(a.Header); {
	case opensObject.Match(body), strings.Contains(mediaType, "json") && !page.Match(body):
		if !a.start {
			return "the answer is not one whole JSON value"
		}
	case (strings.Contains(mediaType, "html") || page.Match(body)) && (!a.Form || loginPage.Match(body)):
		return "the answer is a web page"
	}
	return ""
}
