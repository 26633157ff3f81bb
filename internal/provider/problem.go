package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// Problem is one error in a body, in whichever provider's words.
type Problem struct{ ID, Code, Title, Detail, Pointer string }

// ErrorBody is what an error's body says, for showing to a user.
type ErrorBody struct {
	// Main is the body's error, or else the first that it lists.
	Main      Problem
	Listed    []Problem
	RequestID string
}

// problemFields are the names that providers give to the parts of an error.
type problemFields struct {
	ID                                   label
	Code, ErrorCode, StatusCode, Reason  string
	AWSType                              string `json:"__type"`
	Type, Status, Title, Detail, Message string
	Source                               struct{ Pointer string }
	Extensions                           struct{ Code string }
}

func (f problemFields) problem() Problem {
	return Problem{
		ID: string(f.ID), Code: cmp.Or(f.Code, f.ErrorCode, f.StatusCode, f.Reason, f.Extensions.Code, f.AWSType),
		Title: f.Title, Detail: cmp.Or(f.Detail, f.Message), Pointer: f.Source.Pointer,
	}
}

// ParseError reads an error at the top level (Noryo, GitHub, AWS), under
// "error" (OpenAI, Anthropic, Google, Stripe), in a list under "errors" (Kard,
// GraphQL) or in a bare list (Salesforce). readable is false if it is not JSON.
func ParseError(content []byte) (body ErrorBody, readable bool) {
	var fields struct {
		problemFields
		RequestID string `json:"request_id"`
		Errors    []problemFields
		Error     struct {
			problemFields
			Errors []problemFields
		}
	}
	// A field of another type is skipped, and the rest still filled.
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("[")) {
		_ = json.Unmarshal(content, &fields.Errors)
	} else {
		_ = json.Unmarshal(content, &fields)
	}
	for _, entry := range append(fields.Errors, fields.Error.Errors...) {
		body.Listed = append(body.Listed, entry.problem())
	}
	nested := fields.Error.problem()
	if len(fields.Error.Errors) > 0 {
		nested.Code = cmp.Or(nested.Code, fields.Error.Errors[0].Reason)
	}
	nested.Code = cmp.Or(nested.Code, fields.Error.Type, fields.Error.Status)
	top := fields.problem()
	top.ID = ""
	body.Main, body.RequestID = cmp.Or(top, nested), fields.RequestID
	if len(body.Listed) > 0 {
		body.Main = cmp.Or(body.Main, body.Listed[0])
	}
	return body, json.Valid(content)
}

// label is an id, which may be written as a string or as a number.
type label string

func (l *label) UnmarshalJSON(value []byte) error {
	var number json.Number
	if json.Unmarshal(value, (*string)(l)) != nil && json.Unmarshal(value, &number) == nil {
		*l = label(number)
	}
	return nil
}
