package request

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/internal/call"
)

// Items reads file once. onLayout may be nil.
func (r *Recipe) Items(file io.Reader, onLayout func(string)) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		options := r.options.Input
		options.Columns, options.OnLayout = r.fields(), onLayout
		var kind envelopeChoice
		if r.options.Envelopes != nil {
			kind = envelopeChoice{chosen: true, envelopes: *r.options.Envelopes}
		}
		for row, err := range input.Rows(file, options) {
			var item batch.Item
			if err == nil {
				if item, err = r.item(row, &kind); err != nil {
					err = &input.LineError{Line: row.Line, Err: err}
				}
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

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
	return item, err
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
	case r.options.Body == nil && !call.IsRead(r.options.Method):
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
