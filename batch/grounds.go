package batch

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// grounds are what a record keeps, besides its status and body, so that later
// rules can judge its answer again. It is part of the journal's format: a
// record's Evidence is empty, or has Rules in four bytes, big-endian, and then the
// other fields as JSON unless all are empty.
type grounds struct {
	// Rules is a digest of the user's rules that last read the answer.
	Rules uint32 `json:"-"`
	// Earlier is when an attempt left, before this one, that may have been applied.
	Earlier time.Time `json:"earlier,omitzero"`
	// WasDone says that the item was done until later rules denied it.
	WasDone bool `json:"was_done,omitempty"`
	// Holder is the item whose record keeps the answer to the whole pack, and the fields below.
	Holder string `json:"holder,omitempty"`

	// Body is the answer, where the record's own body is not or may not stay so.
	Body []byte `json:"body,omitempty"`
	// Header and IDs, those of a pack's elements, are kept only for a doubted answer.
	Header http.Header `json:"header,omitzero"`
	IDs    []string    `json:"ids,omitempty"`
}

const rulesSize = 4

func (g grounds) encode() []byte {
	encoded := binary.BigEndian.AppendUint32(nil, g.Rules)
	if rest, _ := json.Marshal(g); string(rest) != "{}" { // every field can be encoded
		return append(encoded, rest...)
	}
	return encoded
}

// rulesIn is groundsIn's Rules, at no cost: every pass asks it of every record.
func rulesIn(evidence []byte) uint32 {
	if len(evidence) < rulesSize {
		return 0
	}
	return binary.BigEndian.Uint32(evidence)
}

// groundsIn reads what encode wrote. The journal's checksums vouch for it.
func groundsIn(evidence []byte) grounds {
	g := grounds{Rules: rulesIn(evidence)}
	if len(evidence) > rulesSize {
		_ = json.Unmarshal(evidence[rulesSize:], &g)
	}
	return g
}

// maxKeptHeader is the longest header that is kept.
const maxKeptHeader = 2 << 10

// header returns what is kept of an answer's headers.
func (m masker) header(header http.Header) http.Header {
	kept := make(http.Header, len(header))
	for name, values := range header {
		for _, value := range values {
			if !secret.NamesCredential(name) && len(value) <= maxKeptHeader {
				masked, _ := m.body([]byte(value))
				kept[name] = append(kept[name], string(masked))
			}
		}
	}
	return kept
}
