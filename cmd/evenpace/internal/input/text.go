package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decode(file io.Reader, label string) (io.Reader, error) {
	var decoder transform.Transformer = transform.Nop // textCheck validates UTF-8
	check := &textCheck{line: 1}
	if label != "" {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, fmt.Errorf("--encoding %q is not known; try windows-1252, shift_jis or utf-16le", label)
		}
		if check.allowReplacement = encoding == unicode.UTF8; !check.allowReplacement {
			decoder = encoding.NewDecoder()
		}
	}
	return chain(file, unicode.BOMOverride(decoder), check)
}

// Leniently decodes a file as Rows would, but gives U+FFFD for each byte that is not UTF-8.
func Leniently(file io.Reader) (io.Reader, error) {
	return chain(file, unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder(), &textCheck{line: 1, allowReplacement: true})
}

// packed gives the first bytes of the files that are most often mistaken for text.
var packed = map[string]string{
	"\x1f\x8b":         "compressed with gzip; unpack it, or pipe it through gzip -dc and give - as its name",
	"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
	"\xfd7zX":          "compressed with xz; unpack it first",
	"BZh9":             "compressed with bzip2; unpack it first",
	"PK\x03\x04":       "a workbook or a zip archive; save it as CSV, or unpack it",
	"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
}

func chain(raw io.Reader, steps ...transform.Transformer) (io.Reader, error) {
	buffered := bufio.NewReader(raw)
	start, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for mark, kind := range packed {
		if bytes.HasPrefix(start, []byte(mark)) {
			return nil, errors.New("the file is " + kind)
		}
	}
	var file io.Reader = buffered
	for _, step := range steps {
		file = transform.NewReader(file, step)
	}
	return file, nil
}

// textCheck stops at the first byte that is not text, and ends every line with \n.
type textCheck struct {
	transform.NopResetter
	line    int
	afterCR bool
	// Decoders write U+FFFD for bytes that they cannot read, so by default it is refused.
	allowReplacement bool
}

func (c *textCheck) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		char, size := rune(src[read]), 1
		if char >= ' ' && char < utf8.RuneSelf {
			dst[written] = src[read]
			written, read, c.afterCR = written+1, read+1, false
			continue
		}
		if char >= utf8.RuneSelf {
			if !atEOF && !utf8.FullRune(src[read:]) {
				return written, read, transform.ErrShortSrc
			}
			char, size = utf8.DecodeRune(src[read:])
		}
		switch {
		case char == 0:
			return written, read, faultAt(c.line, "this is not UTF-8 text; save the file as UTF-8 or, for an input in UTF-16 with no byte-order mark, pass --encoding utf-16le")
		case char == utf8.RuneError && size == 1:
			return written, read, faultAt(c.line, "byte 0x%X is not valid UTF-8; name the file's encoding, as in --encoding windows-1252", src[read])
		case char == utf8.RuneError && !c.allowReplacement:
			return written, read, faultAt(c.line, "a character could not be decoded (U+FFFD); check --encoding, or pass --encoding utf-8 to send it as it is")
		case char == '\n' && c.afterCR:
		case char == '\n', char == '\r':
			dst[written] = '\n'
			written, c.line = written+1, c.line+1
		default:
			written += utf8.EncodeRune(dst[written:], char)
		}
		read, c.afterCR = read+size, char == '\r'
	}
	return written, read, nil
}

// Text reads a small file whole, as Rows would decode it.
func Text(file io.Reader) (string, error) {
	decoded, err := decode(file, "")
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(decoded, MaxRow+1))
	if len(text) > MaxRow {
		return "", fmt.Errorf("the file is larger than the limit of %d MiB", MaxRow>>20)
	}
	return string(text), err
}
