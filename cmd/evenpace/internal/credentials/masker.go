package credentials

import (
	"bytes"
	"io"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// masker masks credentials in a body as it is read. It holds back only the
// bytes that may be the start of one.
type masker struct {
	io.ReadCloser
	spellings [][]byte // the longest first
	starts    [256]bool

	undecided []byte
	ready     bytes.Buffer
	err       error
}

func newMasker(body io.ReadCloser, credentials []string) *masker {
	m := &masker{ReadCloser: body}
	for _, spelling := range secret.Spellings(credentials...) {
		m.spellings, m.starts[spelling[0]] = append(m.spellings, []byte(spelling)), true
	}
	return m
}

func (m *masker) Read(into []byte) (int, error) {
	for m.ready.Len() == 0 && m.err == nil && len(into) > 0 {
		var n int
		n, m.err = m.ReadCloser.Read(into[:min(len(into), 32<<10)])
		text := append(m.undecided, into[:n]...)
		m.undecided = append(text[:0], m.decide(text)...)
	}
	if m.ready.Len() == 0 {
		return 0, m.err
	}
	return m.ready.Read(into)
}

// decide moves text to ready, masked, and returns the end of it that more bytes must settle.
func (m *masker) decide(text []byte) (undecided []byte) {
	plain := 0
	for plain < len(text) {
		length, possible := 0, false
		if m.starts[text[plain]] {
			length, possible = m.match(text[plain:])
		}
		if possible {
			break
		}
		if length == 0 {
			plain++
			continue
		}
		m.ready.Write(text[:plain])
		m.ready.WriteString(secret.Mask)
		text, plain = text[plain+length:], 0
	}
	m.ready.Write(text[:plain])
	return text[plain:]
}

// match returns the length of the credential that text begins with, or says that it may yet begin with one.
func (m *masker) match(text []byte) (length int, possible bool) {
	for _, spelling := range m.spellings {
		if bytes.HasPrefix(text, spelling) {
			return len(spelling), false
		}
		if m.err == nil && bytes.HasPrefix(spelling, text) {
			return 0, true
		}
	}
	return 0, false
}
