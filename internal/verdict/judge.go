package verdict

import (
	"bytes"
	"cmp"
	"net/http"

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
	switch v := a.Verdict; {
	// What the transport made of a success comes from the provider, or from the user's judge.
	case v.Unprocessed:
		user.Kind, user.Reason = v.Kind, ""
	case v.Kind != Answered && v.Kind != Undecided:
		user.Kind, user.Reason = Failed, ""
	case a.Flaw != "" && a.Read && a.Long:
		// To ask again would bring the same answer.
		return Ruling{Fate: Incomplete, Reason: a.Flaw}
	case a.Flaw != "":
		return Ruling{Reason: a.Flaw}
	case v.Decided && user.Kind == Undecided:
		user.Kind = Answered
	}
	switch user.Kind {
	case Answered:
		return Ruling{Fate: Done}
	case Failed:
		return Ruling{Reason: cmp.Or(user.Reason, "the body says that the server failed"), Quote: a.Body, Doubt: WhatSucceeds}
	case Refused, NotProcessed:
		if a.Packed && (user.Named || a.Report().Worked) {
			return Ruling{Reason: "the answer refuses only a part of its pack", Quote: a.Body, Doubt: WhichFailed}
		}
		return Ruling{Fate: Unprocessed, Reason: cmp.Or(user.Reason, "the body says that the request was not processed")}
	case Hopeless:
		return Ruling{Fate: Rejected, Reason: cmp.Or(user.Reason, "the body says that the request was turned down")}
	}
	return guess(a, user)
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

// MayBeAccounts says whether a rejection's status is also how APIs shut a whole account out.
func (a *Answer) MayBeAccounts() bool {
	declined := bytes.Contains(a.Body, []byte(`"card_error"`))
	return !a.Verdict.Decided && !a.Verdict.Replayed && (a.Status == http.StatusForbidden || a.Status == http.StatusPaymentRequired && !declined)
}
