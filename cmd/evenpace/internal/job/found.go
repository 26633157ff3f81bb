package job

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/idlist"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// export is the provider's list, copied so that it can be read twice.
type export struct {
	name string
	copy *scratch.File
}

func (f Findings) openExport() (*export, error) {
	source, err := open(f.Found, f.Stdin)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	x := &export{name: f.Found}
	if x.copy, err = scratch.NewFile(""); err != nil {
		return nil, err
	}
	if _, err := io.Copy(x.copy, source); err != nil {
		return nil, errors.Join(err, x.copy.Close())
	}
	return x, nil
}

func (x *export) cells() iter.Seq2[idlist.Cell, error] {
	return idlist.Cells(io.NewSectionReader(x.copy, 0, math.MaxInt64), x.name)
}

// ids yields the cells of one column, or of all if it is empty.
func (x *export) ids(column string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for cell, err := range x.cells() {
			if err == nil && column != "" && cell.Column != column {
				continue
			}
			if spoilt := cell.Spoilt(); err == nil && column != "" && spoilt != nil {
				err = fmt.Errorf("%s: %w", x.name, spoilt)
			}
			if !yield(cell.Text, err) {
				return
			}
		}
	}
}

// row is one of the job's, numbered in the journal's order.
type row struct {
	number        int32
	done, unknown bool
}

// holding is which of the job's rows a column names.
type holding struct {
	rows big.Int // a bitmap
	done int
}

func (h *holding) has(r row) bool { return h.rows.Bit(int(r.number)) == 1 }

// column finds the column with the job's ids: the one that has the most rows
// known to be done. It returns "" if none has an id of the job.
func (x *export) column(h *Home) (string, error) {
	rows := map[string]row{}
	_, err := h.inspect(func(r batch.Result) {
		rows[r.ID] = row{int32(len(rows)), r.Outcome == batch.Done, r.Outcome == batch.Unknown}
	})
	if err != nil {
		return "", err
	}
	columns := map[string]*holding{}
	for cell, err := range x.cells() {
		if err != nil {
			return "", err
		}
		r, ours := rows[cell.Text]
		if ours && columns[cell.Column] == nil {
			columns[cell.Column] = &holding{}
		}
		if held := columns[cell.Column]; ours && !held.has(r) {
			if held.rows.SetBit(&held.rows, int(r.number), 1); r.done {
				held.done++
			}
		}
	}
	if len(columns) == 0 {
		return "", nil
	}
	names := slices.Sorted(maps.Keys(columns))
	best := slices.MaxFunc(names, func(a, b string) int { return columns[a].done - columns[b].done })
	maps.DeleteFunc(rows, func(_ string, r row) bool { return !r.unknown })
	for _, name := range names {
		if disagree(columns[best], columns[name], rows) {
			return "", fmt.Errorf("%s: both %s and %s hold ids of the job, and they disagree; keep only the ids of what was applied", x.name, best, name)
		}
	}
	return best, nil
}

// disagree says whether another column casts doubt on the best one's word about an unknown row.
// An amount or a row number can equal a numeric id by chance, so it must also have as many done rows.
func disagree(best, other *holding, unknown map[string]row) bool {
	for id, r := range unknown {
		numeric := strings.Trim(id, "0123456789") == ""
		if best.has(r) != other.has(r) && (other.done == best.done || other.has(r) && !numeric) {
			return true
		}
	}
	return false
}
