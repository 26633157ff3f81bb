package batch

import (
	"fmt"
	"strings"
)

// plainSpelling is the same for ids that differ only as a spreadsheet changes
// them: in letter case, in leading zeros, or by zeros after a point.
func plainSpelling(id string) string {
	if whole, fraction, _ := strings.Cut(id, "."); strings.Trim(fraction, "0") == "" {
		id = whole
	}
	return strings.ToLower(strings.TrimLeft(id, "+0"))
}

func spellingName(plain string) string { return "spelling " + plain }

// noteSpelling lets a fresh item be found by its plain spelling. It does so even
// for a new journal, so that a review after the run needs no more disk.
func (r *review) noteSpelling(e *entry) (err error) {
	if plain := plainSpelling(e.ID); !e.derived && plain != e.ID {
		_, err = r.meet(spellingName(plain), e.Line)
	}
	return err
}

// seekRespelling looks for a fresh item whose id is the gone one in another spelling.
func (r *review) seekRespelling(gone string) error {
	plain := plainSpelling(gone)
	for _, name := range []string{itemName(plain), spellingName(plain)} {
		alike, err := r.index.Get(name)
		if err != nil {
			return err
		}
		if r.respelt == nil && alike.Pass == r.pass && alike.At == 0 {
			r.respelt = fmt.Errorf("line %d: %w: this id is new, but looks like %q, which was sent and is gone", alike.Line, ErrInputEdited, gone)
		}
	}
	return nil
}
