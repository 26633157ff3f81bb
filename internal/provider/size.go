package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"sync"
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
	// Mutation says that it is a GraphQL request that changes something.
	Mutation bool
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
	start := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(start)
	start.Reset()
	// A body that fails part way still gives its start.
	_, _ = start.ReadFrom(io.LimitReader(body, maxLook))
	size.Bytes = cmp.Or(size.Bytes, int64(start.Len()))
	size.readFields(start.Bytes())
	return size
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readFields jumps over strings, which are nearly all of a prompt, where a JSON
// decoder would check each byte. A body cut at maxLook gives the fields before the cut.
// mutation finds the keyword in a document that is still a JSON string. A field of that name would only slow the call.
var mutation = regexp.MustCompile(`(^|\}|\\[nrt])\s*mutation\b`)

func (s *Size) readFields(rest []byte) {
	for depth := 0; len(rest) > 0; {
		char := rest[0]
		switch rest = rest[1:]; char {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			var text []byte
			if text, rest = cutString(rest); depth != 1 {
				continue
			}
			if value, named := bytes.CutPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(":")); named {
				s.readField(text, value)
			}
		}
	}
}

// maxValue is the longest model's name or number that is read.
const maxValue = 512

func (s *Size) readField(name, rest []byte) {
	value := func() *json.Decoder { return json.NewDecoder(bytes.NewReader(rest[:min(len(rest), maxValue)])) }
	switch string(name) {
	case "model":
		_ = value().Decode(&s.Model)
	case "query":
		document, _ := cutString(bytes.TrimPrefix(bytes.TrimSpace(rest), []byte(`"`)))
		s.Mutation = mutation.Match(document)
	case "max_tokens", "max_completion_tokens", "max_output_tokens":
		_ = value().Decode(&s.MaxTokens)
		s.MaxTokens = max(0, s.MaxTokens)
	}
}

// cutString splits at the quote that ends a JSON string: one after an even number of backslashes.
func cutString(opened []byte) (text, rest []byte) {
	for end := 0; ; end++ {
		quote := bytes.IndexByte(opened[end:], '"')
		if quote < 0 {
			return nil, nil
		}
		end += quote
		if backslashes := end - len(bytes.TrimRight(opened[:end], `\`)); backslashes%2 == 0 {
			return opened[:end], opened[end+1:]
		}
	}
}
