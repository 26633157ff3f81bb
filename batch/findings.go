package batch

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/throttle"
)

// sharedBody is the longest answer to a pack that each member keeps. A longer
// one stays with the first member only, or results would grow as the square of the pack.
const sharedBody = 1 << 10

// findings are what one answer says about each item that the request carried.
type findings struct {
	// rest holds for every member that named leaves out.
	rest event
	// named holds the server's errors for the members that it turned down, by index.
	named map[int][][]byte
	// setback says why the rest must go again, if they must.
	setback setback
}

// eventOf is what the client's verdict means for the items of the request.
func eventOf(v verdict.Verdict, method string, status int) eventKind {
	switch {
	case v.Kind == verdict.Hopeless && !v.Account && (v.Unprocessed || status < http.StatusInternalServerError):
		return turnedDown
	case v.Unprocessed, v.Account && status < http.StatusInternalServerError:
		return unprocessed
	case v.Kind != verdict.Answered, status < http.StatusOK, status >= http.StatusInternalServerError:
		return unanswered
	case isSuccess(status):
		return accepted
	// Servers answer a write with 301, 302 or 303 both when they have applied it and when they have not.
	case status < http.StatusTemporaryRedirect && !call.IsRead(method):
		return unanswered
	}
	return turnedDown
}

func (f *flight) examine(a answer) findings {
	found := findings{rest: event{
		kind: eventOf(a.verdict, f.request.Method, a.status), status: a.status, body: a.body, truncated: a.incomplete != "",
		replayed: strings.EqualFold(a.header.Get("Idempotent-Replayed"), "true"),
	}}
	rest := &found.rest
	// With no attempt in flight, this is an earlier response that the client kept.
	if !f.inFlight {
		rest.kind = unprocessed
	}
	switch target, err := f.request.URL.Parse(a.header.Get("Location")); {
	case a.status/100 == 3 && err == nil && a.header.Get("Location") != "":
		rest.reason = "redirected to " + origin(target) + target.EscapedPath() + ", which was not followed"
	case isSuccess(a.status) && rest.kind != accepted:
		rest.reason = successReasons[rest.kind]
	}

	switch {
	case rest.kind == accepted && a.brokenStream != "":
		rest.kind, rest.reason = unanswered, "the event stream "+a.brokenStream
	case rest.kind == accepted && f.packed:
		f.examineAcceptedPack(a, &found)
	case rest.kind == accepted && a.status == http.StatusMultiStatus && namesWhole(f.members[0], a.body):
		rest.kind = turnedDown
	case rest.kind == turnedDown && f.packed:
		f.examineRefusedPack(a, &found)
	}
	if check := f.run.config.Check; check != nil && rest.kind == accepted && found.named == nil && !a.stream {
		rest.kind, rest.reason = checked(check, a)
	}
	return found
}

// successReasons explain an outcome that a 2xx status would seem to deny.
var successReasons = map[eventKind]string{
	turnedDown:  "the body says that the request was turned down",
	unprocessed: "the body says that the request was not processed",
	unanswered:  "the body says that the server failed",
}

func checked(check func(int, []byte) (throttle.Verdict, error), a answer) (eventKind, string) {
	if a.incomplete != "" {
		return unanswered, "the answer cannot be judged, because it " + a.incomplete
	}
	judged, err := check(a.status, a.body)
	if err != nil {
		return unanswered, "the answer cannot be judged: " + err.Error()
	}
	kind := accepted
	switch judged {
	case throttle.Hopeless:
		kind = turnedDown
	case throttle.Refused, throttle.NotProcessed:
		kind = unprocessed
	case throttle.Failed:
		kind = unanswered
	}
	return kind, successReasons[kind]
}

func (f *flight) examineAcceptedPack(a answer, found *findings) {
	blamed, err := f.blame(a)
	// A reader that finds nothing amiss in part of a 202 is relying on the status.
	mayHideMore := a.status == http.StatusMultiStatus || len(blamed.errors) > 0 || err != nil
	doubt := ""
	switch {
	case a.incomplete != "" && mayHideMore:
		doubt = a.incomplete
	case err != nil:
		doubt = "cannot be read: " + err.Error()
	case blamed.strays > 0:
		doubt = fmt.Sprintf("names %d failed that cannot be matched to an item", blamed.strays)
	}
	if doubt != "" {
		found.rest.kind, found.rest.reason = unanswered, "the answer to its pack "+doubt
	} else if len(blamed.errors) > 0 {
		found.rest.body = nil // it is about the others
	}
	// A pack that stays whole can be sent again under its key, to hear the whole answer.
	if len(blamed.errors) > 0 && (a.incomplete != cutShort || !f.run.paced.KeysHonored()) {
		found.named = blamed.errors
	}
}

func (f *flight) examineRefusedPack(a answer, found *findings) {
	switch a.status {
	case http.StatusBadRequest:
		blamed, _ := f.blame(a) // nothing was applied, so a failure that is missed only shows up again
		if found.setback = nobodyNamed; len(blamed.errors) > 0 {
			found.named, found.setback = blamed.errors, othersNamed
		}
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		// A 429 that is a rejection says that the request is larger than the whole quota.
		found.setback = packTooLarge
	}
	if len(f.members) == 1 {
		found.setback = noSetback
	}
	if found.setback != noSetback {
		found.rest.kind, found.rest.body, found.rest.truncated = spared, nil, false
		found.rest.reason = "its pack was turned down, and the run ended before it went again"
	}
}

// blame finds the members that an answer names as failed.
func (f *flight) blame(a answer) (placement, error) {
	pack := f.run.config.Pack
	if pack.Failures == nil {
		if a.status == http.StatusMultiStatus {
			return placement{}, errors.New("the job was not told how to find the failures in it")
		}
		return placement{}, nil
	}
	failures, err := pack.Failures(a.status, a.body)
	if len(failures) == 0 {
		return placement{}, err
	}
	ids := make([]string, len(f.members))
	for i, e := range f.members {
		ids[i] = cmp.Or(elementID(e.Body, pack.IDField), e.ID)
	}
	return place(failures, ids), err
}

// masked returns the findings as they may be kept.
func (found findings) masked(m masker) findings {
	body, long := m.body(found.rest.body)
	found.rest.body, found.rest.truncated = body, found.rest.truncated || long && body != nil
	found.rest.reason = m.reason(found.rest.reason)
	return found
}

// about returns the event for one member. first says that it is the first of the rest.
func (found findings) about(index int, first bool, m masker) event {
	e := found.rest
	if errors, named := found.named[index]; named {
		e.kind, e.reason = turnedDown, ""
		e.body, e.truncated = m.body(joinErrors(errors))
	} else if len(e.body) > sharedBody && !first {
		// The start of an error still says what it was.
		if e.body, e.truncated = e.body[:sharedBody], true; e.kind == accepted {
			e.body, e.truncated = nil, false
		}
	}
	return e
}
