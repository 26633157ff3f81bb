package job

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
)

// readAtOnce spares system calls, since the decoder of the text asks for only 4 KiB.
const readAtOnce = 128 << 10

// items reads the snapshot. current, if not nil, is kept at the row of the last item.
func (j *Job) items(current *request.Entry) iter.Seq2[batch.Item, error] {
	return j.itemsIn(io.NewSectionReader(j.snapshot, 0, math.MaxInt64), current, nil)
}

func (j *Job) itemsIn(file io.Reader, current *request.Entry, onLayout func(string)) iter.Seq2[batch.Item, error] {
	o := j.options
	return func(yield func(batch.Item, error) bool) {
		for entry, err := range j.recipe.Rows(bufio.NewReaderSize(file, readAtOnce), onLayout) {
			if err == nil && o.Scope != "" {
				entry.Item.Scope, err = groupOf(entry.Row, "--scope", o.Scope)
			}
			if err == nil && o.OrderBy != "" {
				entry.Item.Order, err = groupOf(entry.Row, "--order-by", o.OrderBy)
			}
			// An error that comes with a row spoils that row alone.
			if fault, ok := errors.AsType[*input.LineError](err); ok && o.SkipBadRows && entry.Row != nil {
				entry.Item.Flaw, err = fault.Error(), nil
			}
			if current != nil {
				*current = entry
			}
			if !yield(entry.Item, err) {
				return
			}
		}
	}
}

// groupOf returns the value by which a flag groups rows.
func groupOf(row *input.Row, flag, field string) (string, error) {
	value, err := row.Field(field)
	name := strings.TrimSpace(value.Text)
	if err == nil && (name == "" || !value.Scalar()) {
		err = errors.New("the field must be a string or a number, and not empty")
	}
	if err != nil {
		return "", &input.LineError{Line: row.Line, Err: fmt.Errorf("%s: %w", flag, err)}
	}
	return name, nil
}
