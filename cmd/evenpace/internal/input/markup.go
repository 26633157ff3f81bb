package input

import (
	"bytes"
	"errors"
)

var (
	errFence   = errors.New("this line is a Markdown code fence; remove the fences above and below the data")
	errComment = errors.New("this line looks like a comment, which the format does not allow; remove it")
)

func isFence(line []byte) bool {
	return bytes.HasPrefix(line, []byte("```"))
}

// isComment is for a CSV row that fits the table. hashed says that its first
// column holds names such as #1001.
func isComment(line []byte, hashed bool) bool {
	line = bytes.TrimLeft(line, " ")
	return bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("// ")) || !hashed && bytes.HasPrefix(line, []byte("#"))
}

// OrMarkup returns the fault of a line that could not be read, unless the line
// is a comment or a fence, which is then the better explanation.
func OrMarkup(line []byte, fault error) error {
	switch line = bytes.TrimSpace(line); {
	case isFence(line):
		return errFence
	case bytes.HasPrefix(line, []byte("#")), bytes.HasPrefix(line, []byte("//")), bytes.HasPrefix(line, []byte("/*")):
		return errComment
	}
	return fault
}
