// Package pack says what an answer to a list of elements means for each of
// them, and how those that must go again are regrouped.
package pack

import (
	"fmt"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/verdict"
)

// Claims are what the user's rules found in an answer.
type Claims struct {
	verdict.Word
	Failures []Failure
	// Err says that there may be other failures.
	Err error
	// Atomic promises that all of the pack was applied, or none of it.
	Atomic bool
}

// Rulings are what an answer says of each element.
type Rulings struct {
	// Named holds the elements that it names as failed, by index. Rest is for the others.
	Named map[int]Part
	Rest  verdict.Ruling
	// Setback says why the rest go again, if they do.
	Setback Setback
	// Wait is the longest that an element which goes again was asked to wait.
	Wait time.Duration
}

// Part is the ruling on one element.
type Part struct {
	verdict.Ruling
	// Status is zero unless the element has its own.
	Status int
	Body   []byte
	// Again says that it was refused for now, and Limited that the cause is our rate.
	Again, Limited bool

	// mayBeAccounts marks a rejection that is the element's own only if another got through.
	mayBeAccounts bool
}

// MayName says whether an answer with this status may name the elements that failed.
func MayName(status int) bool {
	return status/100 == 2 || status == http.StatusBadRequest || status == http.StatusConflict || status == http.StatusUnprocessableEntity
}

// Judge rules on the elements of a pack. ids is called only if the answer names some.
func Judge(a *verdict.Answer, claims Claims, elements int, ids func() []string) Rulings {
	var r Rulings
	strays := 0
	if len(claims.Failures) > 0 && !a.Verdict.Unprocessed {
		strays = r.name(a, claims.Failures, ids())
	}
	for index, part := range r.Named {
		if part.Again && claims.Kind == verdict.Refused {
			claims.Kind = verdict.Undecided // it was about these elements
		}
		if part.mayBeAccounts && len(r.Named) == elements {
			part.Fate = verdict.Unprocessed
			r.Named[index] = part
		}
	}
	claims.Named = len(r.Named)+strays > 0
	r.Rest = verdict.Judge(a, claims.Word)
	switch {
	case r.Rest.Fate == verdict.Done && claims.Err != nil:
		r.Rest = verdict.Ruling{Reason: "the answer to its pack cannot be read: " + claims.Err.Error(), Doubt: verdict.WhichFailed}
	case r.Rest.Fate == verdict.Done && strays > 0:
		reason := fmt.Sprintf("the answer to its pack names %d failed that cannot be matched to an item", strays)
		r.Rest = verdict.Ruling{Reason: reason, Quote: a.Body, Doubt: verdict.WhichFailed}
	case r.Rest.Fate == verdict.Rejected && elements > 1:
		r.turnDown(a, claims)
	}
	return r
}

// turnDown rules on the rest of a pack that was rejected as a whole.
func (r *Rulings) turnDown(a *verdict.Answer, claims Claims) {
	success := a.Status/100 == 2
	switch {
	// A 429 that is a rejection says that the request is larger than the whole quota.
	case a.Status == http.StatusRequestEntityTooLarge, a.Status == http.StatusTooManyRequests:
		r.Setback = TooLarge
	case !MayName(a.Status):
		return
	case success && a.Report().Worked:
		r.Rest = verdict.Ruling{Reason: "the answer turns down only a part of its pack", Quote: a.Body, Doubt: verdict.WhichFailed}
		return
	case claims.Atomic && len(r.Named) > 0:
		r.Setback = OthersNamed
	case claims.Atomic:
		r.Setback = NobodyNamed
	case success && !claims.Named:
		return
	default:
		r.Rest = verdict.Ruling{Reason: "its pack was turned down, and may have been applied in part", Quote: a.Body, Doubt: verdict.IsItAtomic}
		return
	}
	r.Rest = verdict.Ruling{Fate: verdict.Unprocessed, Reason: "its pack was turned down, and the run ended before it went again"}
}

// name rules on the elements that failures name.
func (r *Rulings) name(a *verdict.Answer, failures []Failure, ids []string) (strays int) {
	placed, strays := place(failures, ids)
	r.Named = make(map[int]Part, len(placed))
	again := false
	for index, said := range placed {
		part, wait := judgePart(said)
		if part.Fate != verdict.Done {
			r.Named[index], r.Wait, again = part, max(r.Wait, wait), again || part.Again
		}
	}
	if again {
		r.Wait = max(r.Wait, a.Wait())
	}
	return strays
}

// judgePart judges each thing that was said of an element as a response would be. The gravest stands.
func judgePart(said []Failure) (gravest Part, wait time.Duration) {
	for i, failure := range said {
		part := Part{Status: failure.Status}
		a := verdict.Answer{Status: failure.Status, Body: failure.Error}
		if a.Status < http.StatusOK || a.Status > 599 {
			a.Status, part.Status = http.StatusBadRequest, 0
		}
		a.Verdict = verdict.OfPart(a.Status, a.Body)
		part.Ruling = verdict.Judge(&a, verdict.Word{})
		part.mayBeAccounts = part.Fate == verdict.Rejected && a.MayBeAccounts()
		part.Again = part.Fate == verdict.Unprocessed && !a.Verdict.Account
		part.Limited, wait = part.Again && a.Verdict.Kind == verdict.Refused, max(wait, a.Verdict.Wait)
		switch {
		case i == 0, part.Fate == verdict.Unknown:
			gravest = part
		case (part.Fate == verdict.Done) != (gravest.Fate == verdict.Done):
			gravest = Part{}
		case part.Fate == verdict.Rejected && gravest.Fate == verdict.Unprocessed:
			gravest = part
		}
	}
	gravest.Body = joinErrors(said)
	return gravest, wait
}

// JudgeAlone refines the doubt about a 207 to an item that went alone, where the
// answer lists its failures as Kard's does. ids are those of the item's own elements.
func JudgeAlone(a *verdict.Answer, ids []string) (_ verdict.Ruling, understood bool) {
	failures, err := Listed(a.Status, a.Body)
	placed, strays := place(failures, ids)
	if err != nil || strays > 0 {
		return verdict.Ruling{}, false
	}
	if len(placed) < len(ids) {
		return verdict.Ruling{Fate: verdict.Incomplete, Reason: "the answer names some of its parts as failed", Doubt: verdict.WhatSucceeds}, true
	}
	part, _ := judgePart(failures)
	return verdict.Ruling{Fate: part.Fate, Reason: "the answer names it as failed"}, part.Fate != verdict.Done
}
