package input

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	jsonSpace = " \t\n"
	// Files that were joined keep a byte-order mark at each seam.
	lineSpace = jsonSpace + "\ufeff"
)

var errScalar = errors.New("a row must be a JSON object or array")

func readLines(text io.Reader, options *Options, yield func(*Row, error) bool) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxRow+1)
	number := 1
	for ; lines.Scan(); number++ {
		if lines.Err() != nil {
			break // this line is only what came before the error
		}
		line := bytes.Trim(lines.Bytes(), lineSpace)
		if len(line) == 0 {
			continue
		}
		if !yield(jsonRow(number, line, options)) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &LineError{number, errTooLong}
	}
	return lines.Err()
}

func jsonRow(line int, text []byte, options *Options) (*Row, error) {
	row := &Row{Line: line, options: options, written: text}
	if err := checkJSON(text); err != nil {
		row.misshapen = true
		return row, &LineError{line, OrMarkup(text, err)}
	}
	return row, nil
}

func checkJSON(text []byte) error {
	if !json.Valid(text) {
		var syntax *json.SyntaxError
		if errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) && int(syntax.Offset) < len(text) {
			return fmt.Errorf("not valid JSON at byte %d: %w", syntax.Offset, syntax)
		}
		return fmt.Errorf("not valid JSON: %w; JSON Lines takes one whole value on each line, with no comma after it", syntax)
	}
	if text[0] != '{' && text[0] != '[' {
		return errScalar
	}
	return nil
}

// arrayReader follows a json.Decoder through the text, to know its line.
type arrayReader struct {
	decoder *json.Decoder
	leash   *leash
	// ahead is the text from leash.rowStart on, which is on the given line.
	ahead bytes.Buffer
	line  int
}

// readArray compacts each element, so that indentation does not change a request.
func readArray(text io.Reader, options *Options, yield func(*Row, error) bool) error {
	a := &arrayReader{line: 1}
	a.leash = &leash{Reader: io.TeeReader(text, &a.ahead)}
	a.decoder = json.NewDecoder(a.leash)
	if token, err := a.decoder.Token(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil || token != json.Delim('[') {
		return a.fault(errors.Join(err, errors.New("a JSON array must begin with [")))
	}
	var element json.RawMessage
	var compact bytes.Buffer
	for a.catchUp(0); a.decoder.More(); a.catchUp(0) {
		if err := a.decoder.Decode(&element); err != nil {
			return a.fault(err)
		}
		if a.catchUp(len(element)); len(element) > MaxRow {
			return &LineError{a.line, errTooLong}
		}
		compact.Reset()
		if err := json.Compact(&compact, element); err != nil {
			return a.fault(err)
		}
		if !yield(jsonRow(a.line, compact.Bytes(), options)) {
			return nil
		}
	}
	if _, err := a.decoder.Token(); err != nil {
		return a.fault(err)
	}
	a.catchUp(0)
	if _, err := a.decoder.Token(); !errors.Is(err, io.EOF) {
		return a.fault(errors.New("there is more after the array; if each line is an array to send, pass --format jsonl"))
	}
	return nil
}

// catchUp advances to that many bytes before the decoder.
func (a *arrayReader) catchUp(before int) {
	passed := a.ahead.Next(int(a.decoder.InputOffset()-a.leash.rowStart) - before)
	a.line += bytes.Count(passed, []byte("\n"))
	a.leash.rowStart += int64(len(passed))
}

func (a *arrayReader) fault(err error) error {
	var located *LineError
	if errors.As(err, &located) {
		return located
	}
	ahead := a.ahead.Bytes()
	offset := len(ahead) - len(bytes.TrimLeft(ahead, jsonSpace+","))
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		// A Decoder's offsets skip its tokens, so parse the element again alone.
		if errors.As(json.NewDecoder(bytes.NewReader(ahead[offset:])).Decode(new(json.RawMessage)), &syntax) {
			offset += max(0, int(syntax.Offset)-1)
		}
		err = OrMarkup(ahead[offset:], fmt.Errorf("not valid JSON: %w", err))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the file ends before the array does")
	}
	return &LineError{a.line + bytes.Count(ahead[:offset], []byte("\n")), err}
}
