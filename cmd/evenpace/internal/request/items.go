package request

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/internal/call"
)

// Entry is a row and the request that it makes. Row is valid until the next is yielded.
type Entry struct {
	Item batch.Item
	Row  *input.Row
}

// Rows reads file once. onLayout, if not nil, is told in words how the file was
// understood. It may be told again, with more to say.
//
// An error that spoils one row only comes with that Row, and with an Item that
// must not be sent: it has the line, the id if that could be read, and as its
// Body the row's text, to be known by. Any other error has a nil Row.
func (r *Recipe) Rows(file io.Reader, onLayout func(string)) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		options, layout, first := r.options.Input, "", true
		options.Columns, options.OnLayout = r.fields(), func(found string) {
			if layout = found; onLayout != nil {
				onLayout(found)
			}
		}
		options.OnlyColumns, options.Credentials = !r.sendsWholeRow(), r.credentialFields()
		var kind envelopeChoice
		if r.options.Envelopes != nil {
			kind = envelopeChoice{chosen: true, envelopes: *r.options.Envelopes}
		}
		for row, err := range input.Rows(file, options) {
			entry := Entry{Row: row}
			if err == nil {
				if first && r.options.Body == nil && !kind.chosen {
					options.OnLayout(layout + wrapperHint(row))
				}
				first = false
				if entry.Item, err = r.item(row, &kind); err != nil {
					err = &input.LineError{Line: row.Line, Err: err}
				}
			}
			if err != nil && row != nil {
				row.Dismiss()
				entry.Item = batch.Item{ID: r.idIn(row, kind.envelopes), Line: row.Line, Body: row.Written()}
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// idIn returns what can be read of the id of a row that is at fault.
func (r *Recipe) idIn(row *input.Row, enveloped bool) string {
	name := r.options.ID
	if name == "" && enveloped {
		name = "custom_id"
	}
	value, err := row.Field(name)
	if name == "" || err != nil {
		return ""
	}
	id, _ := idOf(value)
	return id
}

func (r *Recipe) sendsWholeRow() bool { return r.options.Body == nil && !call.IsRead(r.options.Method) }

func (r *Recipe) item(row *input.Row, kind *envelopeChoice) (item batch.Item, err error) {
	enveloped, err := kind.isEnvelope(row)
	if err != nil {
		return item, err
	}
	if enveloped {
		item, err = r.openEnvelope(row)
	} else {
		item, err = r.fill(row)
	}
	if err == nil {
		_, err = r.wireBody(item.Body) // so that a row that makes no form is found before any is sent
	}
	if err != nil {
		return item, err
	}
	item.Line = row.Line
	if r.options.ID != "" {
		value, err := row.Field(r.options.ID)
		if err == nil {
			item.ID, err = idOf(value)
		}
		if err != nil {
			return item, fmt.Errorf("--id: %w", err)
		}
	}
	item.Header, err = r.headerOf(row)
	return item, cmp.Or(err, row.CheckDigits())
}

func (r *Recipe) fill(row *input.Row) (item batch.Item, err error) {
	address, err := r.url.Fill(row)
	if err != nil {
		return item, err
	}
	item.URL = string(address)
	switch {
	case r.body != nil:
		item.Body, err = r.body.Fill(row)
	case r.sendsWholeRow():
		item.Body = row.JSON()
	}
	return item, err
}

func (r *Recipe) headerOf(row *input.Row) (http.Header, error) {
	if len(r.rowHeaders) == 0 {
		return nil, nil
	}
	header := http.Header{}
	for _, h := range r.rowHeaders {
		value, err := h.value.Fill(row)
		if err != nil {
			return nil, err
		}
		header.Add(h.name, string(value))
	}
	return header, nil
}

func idOf(value input.Value) (string, error) {
	id := strings.TrimSpace(value.Text)
	if id == "" || !value.Scalar() {
		return "", fmt.Errorf("the id is %.40q, but must be a string or a number and not empty", value.Text)
	}
	if value.Rounded() {
		return "", fmt.Errorf("the id is %q, which a spreadsheet may have rounded; format the column as text", id)
	}
	return id, nil
}
