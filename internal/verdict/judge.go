package verdict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/provider"
)

// Fate is what became of the work that a request asked for.
type Fate int

// The fates. Each but Unknown needs evidence.
const (
	Unknown     Fate = iota
	Done             // the answer was read whole, and does not deny it
	Incomplete       // done, but the answer is only part of what was asked for
	Rejected         // nothing was done, and the request is at fault
	Unprocessed      // nothing was done, through no fault of the request
)

// Word is what the user's rules make of an answer. The zero value says nothing.
type Word struct {
	Kind   Kind
	Reason string
	// Sought says that the elements of a pack that failed were looked for, and Named that some were found.
	Sought, Named bool
}

// Ruling is a fate, and its grounds.
type Ruling struct {
	Fate Fate
	// Reason explains a fate that the status does not, and Quote is the part of the body that shows it.
	Reason string
	Quote  []byte
	// Doubt says which word from the user would settle the matter, if any would.
	Doubt Doubt
}

// Doubt is what an answer that came whole leaves open.
type Doubt int

// The doubts.
const (
	NoDoubt      Doubt = iota
	WhatSucceeds       // what a success looks like on this API
	WhichFailed        // which elements of a pack failed
	IsItAtomic         // whether a pack that is turned down leaves nothing applied
)

// Judge says what became of a request. It is the one place that does.
func Judge(a *Answer, user Word) Ruling {
	if a.Status/100 != 2 {
		return judgeError(a, user)
	}
	// What the transport made of a success comes from the provider, or from the user's judge.
	if v := a.Verdict; v.Kind != Answered && v.Kind != Undecided {
		user.Kind, user.Reason = v.Kind, ""
		if !v.Unprocessed {
			user.Kind = Failed
		}
	} else if a.Flaw != "" && a.Read && a.Long {
		// To ask again would bring the same answer.
		return Ruling{Fate: Incomplete, Reason: a.Flaw}
	} else if a.Flaw != "" {
		return Ruling{Reason: a.Flaw}
	} else if v.Decided && user.Kind == Undecided {
		user.Kind = Answered
	}
	switch user.Kind {
	case Answered:
		return Ruling{Fate: Done}
	case Failed:
		return Ruling{Reason: cmp.Or(user.Reason, "the body says that the server failed"), Quote: a.Body, Doubt: WhatSucceeds}
	case Refused, NotProcessed:
		if a.Packed && (user.Named || a.Report().Worked) {
			return Ruling{Reason: "the answer refuses only a part of its pack", Doubt: WhichFailed}
		}
		return Ruling{Fate: Unprocessed, Reason: cmp.Or(user.Reason, "the body says that the request was not processed")}
	case Hopeless:
		return Ruling{Fate: Rejected, Reason: cmp.Or(user.Reason, "the body says that the request was turned down")}
	}
	return judgeSuccess(a, user)
}

// Report is what the body says of the work.
func (a *Answer) Report() provider.Report {
	return provider.ReportIn(a.Body, a.GraphQL, a.Packed || a.Status >= http.StatusBadRequest)
}

func judgeError(a *Answer, user Word) Ruling {
	v, ruling := a.Verdict, Ruling{Fate: Rejected}
	switch serverFailed := a.Status >= http.StatusInternalServerError; {
	case v.Kind == Hopeless && !v.Account && (v.Unprocessed || !serverFailed):
	case v.Unprocessed, v.Account && !serverFailed, user.Kind == Refused, user.Kind == NotProcessed:
		ruling.Fate = Unprocessed
	case v.Kind != Answered && v.Kind != Undecided, user.Kind == Failed, serverFailed, a.Status < http.StatusOK,
		// Servers answer a write with 301, 302 or 303 both when they have applied it and when they have not.
		a.Status < http.StatusTemporaryRedirect && !a.Read:
		ruling.Fate = Unknown
	}
	if a.Status >= http.StatusBadRequest && !a.Read && a.Report().Worked {
		return Ruling{Reason: "the error reports that some of the work was done"}
	}
	if v.Kind == Refused && ruling.Fate == Unknown && a.Status < http.StatusInternalServerError {
		ruling.Reason = "this kind of refusal does not promise that nothing was done"
	}
	return ruling
}

var nextPage = regexp.MustCompile(`(?i);\s*rel\s*=\s*("[^"]*\b)?next\b`)

// judgeSuccess is the guess that stands where the user has not said what success is.
func judgeSuccess(a *Answer, user Word) Ruling {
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

// denial looks for the widespread ways in which a 2xx says that a write failed.
func denial(a *Answer, user Word) Ruling {
	doubt := func(reason string, quote []byte) Ruling {
		return Ruling{Reason: reason, Quote: quote, Doubt: WhatSucceeds}
	}
	if field := provider.FailsInHeader(a.Header); field != "" {
		return doubt("the answer has the header "+field, nil)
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
