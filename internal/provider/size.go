package provider

import (
	"encoding/json"
	"io"
)

// maxLook is the most of a request's body that is searched for its model and max_tokens.
// It holds a prompt of a million tokens.
const maxLook = 4 << 20

// Size is what a request shows of its cost before it is sent.
type Size struct {
	// Bytes is the body's length, or zero if that is unknown.
	Bytes int64
	// MaxTokens is the most output that an LLM is asked for, or zero.
	MaxTokens float64
	// Model is the LLM that is asked, or empty.
	Model string
}

// SizeOf looks at the top level of a JSON body. reopen gives a fresh copy of
// the body, and is nil if there can be none. length is negative or zero if unknown.
func SizeOf(length int64, reopen func() (io.ReadCloser, error)) Size {
	size := Size{Bytes: max(0, length)}
	if reopen == nil {
		return size
	}
	body, err := reopen()
	if err != nil {
		return size
	}
	defer body.Close()
	bounded := &io.LimitedReader{R: body, N: maxLook}
	size.readFields(json.NewDecoder(bounded))
	if size.Bytes == 0 {
		_, _ = io.Copy(io.Discard, bounded)
		size.Bytes = maxLook - bounded.N
	}
	return size
}

// readFields goes field by field, so that a body cut at maxLook still gives those before the cut.
func (s *Size) readFields(decoder *json.Decoder) {
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return
	}
	for decoder.More() {
		name, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return
		}
		switch name {
		case "model":
			_ = json.Unmarshal(value, &s.Model)
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			_ = json.Unmarshal(value, &s.MaxTokens)
			s.MaxTokens = max(0, s.MaxTokens)
		}
	}
}
