package secret

import (
	"bytes"
	"html"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"
)

// longestEscape is the most bytes that stand for one, as in \\\\u003d or &percnt;.
const longestEscape = 9

// Hide masks credentials in text, however a URL, JSON or HTML has escaped their
// characters. It returns text itself if there is none.
func Hide(text []byte, credentials ...string) []byte {
	f := newFinder(credentials)
	if len(f.credentials) == 0 {
		return text
	}
	masked, _ := f.mask(text, len(text))
	return masked
}

type finder struct {
	// credentials has the longest first, so that masking one leaves no part of a longer one.
	credentials []string
	starts      [256]bool
}

func newFinder(credentials []string) (f finder) {
	for _, credential := range credentials {
		if len(credential) >= shortest {
			f.credentials = append(f.credentials, credential)
			f.starts[credential[0]], f.starts['\\'], f.starts['%'], f.starts['&'] = true, true, true, true
		}
	}
	slices.SortFunc(f.credentials, func(a, b string) int { return len(b) - len(a) })
	return f
}

// mask deals with the credentials that begin before end, and returns the text that it has not passed.
func (f *finder) mask(text []byte, end int) (masked, rest []byte) {
	plain, at := 0, 0
	for at < end {
		length := 0
		if f.starts[text[at]] {
			length = f.match(text[at:])
		}
		if length == 0 {
			at++
			continue
		}
		masked = append(append(masked, text[plain:at]...), Mask...)
		at += length
		plain = at
	}
	if masked == nil {
		return text[:at], text[at:]
	}
	return append(masked, text[plain:at]...), text[at:]
}

// match returns the length of the credential that text begins with, or zero.
func (f *finder) match(text []byte) int {
	for _, credential := range f.credentials {
		if len(text) >= len(credential) && string(text[:len(credential)]) == credential {
			return len(credential)
		}
		for at, rest := 0, credential; at < len(text); {
			meant, length := unescape(text[at:])
			if length == 0 || len(meant) > len(rest) || rest[:len(meant)] != meant {
				if text[at] != rest[0] {
					break
				}
				meant, length = rest[:1], 1
			}
			if at, rest = at+length, rest[len(meant):]; rest == "" {
				return at
			}
		}
	}
	return 0
}

// unescape reads the escape that text begins with. Its length is zero if there is none.
func unescape(text []byte) (meant string, length int) {
	text = text[:min(len(text), longestEscape)]
	hex := func(from, digits int) (uint64, bool) {
		if len(text) < from+digits {
			return 0, false
		}
		code, err := strconv.ParseUint(string(text[from:from+digits]), 16, 16)
		return code, err == nil
	}
	switch text[0] {
	case '+':
		return " ", 1
	case '%':
		if code, valid := hex(1, 2); valid {
			return string([]byte{byte(code)}), 3
		}
	case '&':
		if end := bytes.IndexByte(text, ';') + 1; end > 0 {
			return html.UnescapeString(string(text[:end])), end
		}
	case '\\':
		// JSON inside a JSON string has its backslashes doubled.
		at := len(text) - len(bytes.TrimLeft(text, `\`))
		if at < len(text) && (text[at] == '/' || text[at] == '"') {
			return string(text[at : at+1]), at + 1
		} else if at < len(text) && text[at] == 'u' {
			if code, valid := hex(at+1, 4); valid {
				return string(utf8.AppendRune(nil, rune(code))), at + 5
			}
		} else if at > 1 {
			return `\`, 2
		}
	}
	return "", 0
}

// HideIn is Hide for a stream. It holds back as much as a credential could take.
func HideIn(stream io.Reader, credentials ...string) io.Reader {
	f := newFinder(credentials)
	if len(f.credentials) == 0 {
		return stream
	}
	return &hider{stream: stream, finder: f}
}

type hider struct {
	finder
	stream           io.Reader
	ready, undecided []byte
	err              error
}

func (h *hider) Read(into []byte) (int, error) {
	for len(h.ready) == 0 && h.err == nil && len(into) > 0 {
		var n int
		n, h.err = h.stream.Read(into)
		text := append(h.undecided, into[:n]...)
		end := len(text)
		if h.err == nil {
			end -= longestEscape * len(h.credentials[0])
		}
		h.ready, h.undecided = h.mask(text, end)
	}
	if len(h.ready) == 0 {
		return 0, h.err
	}
	n := copy(into, h.ready)
	h.ready = h.ready[n:]
	return n, nil
}
