package batch

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxCauses bounds a Tally when a server words each error differently.
	maxCauses = 200
	examples  = 3
)

// Tally counts results, and groups by cause those that are not done. Its zero value is ready to use.
type Tally struct {
	// Done includes the Partial items.
	Done, Partial, Rejected, NotSent, Unknown int
	// Absent counts the items that have left the input, which no other figure
	// includes. One that is unknown stays in Unknown instead, until it is resolved.
	Absent int

	causes map[causeKey]*Cause
}

// Cause is one way in which items fell short.
type Cause struct {
	// Outcome is Done only for items that are Partial.
	Outcome Outcome
	Status  int
	// Message is the first item's Reason and [Result.Message]. The others' differ
	// at most in their numbers and ids.
	Message string
	Count   int
	// Examples are the first three items, without their bodies.
	Examples []Result

	_ [0]func()
}

type causeKey struct {
	outcome Outcome
	status  int
	wording string
}

// Items returns how many have been counted, apart from the absent ones.
func (t *Tally) Items() int { return t.Done + t.Rejected + t.NotSent + t.Unknown }

// Add counts one result.
func (t *Tally) Add(result Result) {
	if result.Absent && result.Outcome != Unknown {
		t.Absent++
		return
	}
	switch result.Outcome {
	case Done:
		if t.Done++; !result.Partial {
			return
		}
		t.Partial++
	case Rejected:
		t.Rejected++
	case NotSent:
		t.NotSent++
	case Unknown:
		t.Unknown++
	}
	if result.Status != 0 || result.Reason != "" {
		t.addCause(result)
	}
}

func (t *Tally) addCause(result Result) {
	message := result.Message()
	if strings.Contains(result.Reason, message) {
		message = result.Reason
	} else if result.Reason != "" {
		message = result.Reason + ": " + message
	}
	key := causeKey{result.Outcome, result.Status, wording(message, result.ID)}
	if t.causes[key] == nil && len(t.causes) >= maxCauses {
		key.wording, message = "\x00", "various messages"
	}
	cause := t.causes[key]
	if cause == nil {
		if t.causes == nil {
			t.causes = map[causeKey]*Cause{}
		}
		cause = &Cause{Outcome: result.Outcome, Status: result.Status, Message: message}
		t.causes[key] = cause
	}
	if cause.Count++; cause.Count <= examples {
		result.Body = nil
		cause.Examples = append(cause.Examples, result)
	}
}

// wording leaves out of a message the words that differ from item to item.
func wording(message, id string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool {
		return strings.ContainsFunc(word, unicode.IsDigit) || strings.TrimFunc(word, unicode.IsPunct) == id
	}), " ")
}

// Causes returns the causes, the most frequent first. An item that was never sent has none.
func (t *Tally) Causes() (causes []Cause) {
	for _, cause := range t.causes {
		causes = append(causes, *cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(b.Count-a.Count, a.Status-b.Status, cmp.Compare(a.Message, b.Message), cmp.Compare(a.Outcome, b.Outcome))
	})
	return causes
}
