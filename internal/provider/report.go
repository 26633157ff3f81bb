package provider

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
)

// Report is what a JSON body says of the work, in the ways that many APIs share.
// Each of its quotes is the part of the body that says so, or nil.
type Report struct {
	// Denial says that the request as a whole failed, as "ok":false does.
	Denial []byte
	// Errors is a list of errors, which may be about all of the request or a part.
	Errors []byte
	// FailedPart is a count or a list of failures, or an element of a list that says it failed.
	FailedPart []byte
	// NeverRan says that GraphQL found the request invalid, and so did not start on it.
	NeverRan bool
	// Worked says that some of the work was done, or begun.
	Worked bool
	// Wait is the longest that an element's own headers ask for, as in Microsoft Graph's $batch.
	Wait time.Duration
}

// outcome has the fields in which an object says how it went.
type outcome struct {
	OK, Success, Error, Errors, Data, Status json.RawMessage
	Headers                                  map[string]json.RawMessage
}

// ReportIn reads as much of a body as is JSON. withParts also looks through the
// lists at its top level, which in the answer to a single write are mostly its own data.
func ReportIn(body []byte, graphQL, withParts bool) (report Report) {
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		report.readParts(body)
		report.Errors = report.FailedPart
		report.readUserErrors(body)
		return report
	}
	var top outcome
	for name, value := range Fields(body) {
		switch name = strings.ToLower(name); name {
		case "ok":
			top.OK = value
		case "success":
			top.Success = value
		case "error":
			top.Error = value
		case "errors":
			top.Errors = value
			continue
		case "data":
			top.Data = value
		}
		if withParts {
			report.readField(name, value)
		}
	}
	if top.denies() {
		report.Denial = body
	}
	if !isEmpty(top.Errors) {
		report.Errors = body
	}
	if graphQL || top.isGraphQL() {
		report.readGraphQL(top, body)
	}
	report.readUserErrors(top.Data)
	return report
}

// cut stands for a value in which the body ends.
var cut = json.RawMessage(`{"`)

// Fields yields the members of an object, as far as they can be read.
func Fields(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		in := json.NewDecoder(bytes.NewReader(object))
		if token, _ := in.Token(); token != json.Delim('{') {
			return
		}
		for in.More() {
			token, _ := in.Token()
			name, named := token.(string)
			var value json.RawMessage
			if !named {
				return
			}
			if in.Decode(&value) != nil {
				yield(name, cut)
				return
			}
			if !yield(name, value) {
				return
			}
		}
	}
}

// elements yields the objects in a list, as far as they can be read.
func elements[Element any](list []byte) iter.Seq2[Element, json.RawMessage] {
	return func(yield func(Element, json.RawMessage) bool) {
		in := json.NewDecoder(bytes.NewReader(list))
		if token, _ := in.Token(); token != json.Delim('[') {
			return
		}
		var text json.RawMessage
		for in.More() && in.Decode(&text) == nil {
			if text[0] != '{' {
				continue
			}
			var element Element
			_ = json.Unmarshal(text, &element) // a field of another type is skipped
			if !yield(element, text) {
				return
			}
		}
	}
}

var (
	// workCounts are Elasticsearch's and Mixpanel's.
	workCounts   = []string{"updated", "deleted", "created", "num_records_imported"}
	failureWords = regexp.MustCompile(`fail|error|reject|unprocessed`)
)

// largestCount tells a count from a Unix time, which "created" often holds.
const largestCount = 1e9

func (r *Report) readField(name string, value json.RawMessage) {
	count, _ := dialect.Number(string(value[:min(len(value), 32)]))
	r.Worked = r.Worked || count > 0 && count < largestCount && slices.Contains(workCounts, name)
	holds := count > 0 || (value[0] == '[' || value[0] == '{') && !isEmpty(value)
	if holds && r.FailedPart == nil && failureWords.MatchString(name) {
		r.FailedPart = slices.Concat([]byte(strconv.Quote(name)+":"), value)
	}
	r.readParts(value)
}

func (r *Report) readParts(list []byte) {
	if !bytes.HasPrefix(bytes.TrimSpace(list), []byte("[")) {
		return
	}
	for part, text := range elements[outcome](list) {
		word := strings.ToLower(strings.Trim(string(part.Status), `"`))
		status, _ := strconv.Atoi(word)
		succeeded := string(part.OK) == "true" || string(part.Success) == "true"
		failed := !succeeded && (part.denies() || !isEmpty(part.Errors) || status >= http.StatusBadRequest && status < 600 || failureWords.MatchString(word))
		if failed && r.FailedPart == nil {
			r.FailedPart = bytes.Clone(text)
		}
		r.Worked = r.Worked || status/100 == 2 || succeeded || !failed && holdsData(part.Data)
		for name, value := range part.Headers {
			if seconds, stated := dialect.Number(strings.Trim(string(value), `"`)); stated && strings.EqualFold(name, "Retry-After") {
				r.Wait = max(r.Wait, dialect.Duration(seconds))
			}
		}
	}
}

func (o outcome) denies() bool { return isFalse(o.OK) || isFalse(o.Success) || !isEmpty(o.Error) }

func isFalse(value json.RawMessage) bool {
	return string(value) == "false" || string(value) == `"false"` || string(value) == "0"
}

func isEmpty(value json.RawMessage) bool {
	return len(bytes.Trim(value, "{}[] \t\r\n")) == 0 && bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) < 2 ||
		string(value) == "null" || string(value) == `""` || isFalse(value)
}
