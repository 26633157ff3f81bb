package batch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"

	"github.com/evenpace-go/evenpace/batch/internal/pack"
	"github.com/evenpace-go/evenpace/internal/call"
)

const (
	defaultPackBytes = 1 << 20
	// A pack is held whole in memory, and its members are recorded in one write.
	mostPackItems = 50_000
	mostPackBytes = maxHeldBytes
)

// Pack describes a bulk route: one request whose body is a list of items. Each
// item's Body is one JSON element of that list. Items share a request only if
// they have the same Method, URL, Header and Scope.
//
// Every item still has its own outcome, and Items can change between runs. An
// item that Failures names is judged by its own [Failure]. The rest are Done
// after a 2xx that was read whole and tells of no other failure, and Unknown
// after a 400, 409 or 422, unless the pack is Atomic. A 413 splits the pack. Any
// other answer speaks for all of it.
type Pack struct {
	// Items is the most in one request, from 1 to 50,000.
	Items int
	// MaxBytes bounds a request's body, up to 32 MiB. Zero means 1 MiB.
	MaxBytes int
	// Prefix and Suffix go around the JSON array of the elements, as `{"data":` and `}` do.
	Prefix, Suffix string
	// Failures returns the elements that an answer names as failed. It is asked
	// about every 2xx, 400, 409 and 422, and must be safe for concurrent use. It
	// returns an error, with those it has found, if there may be others.
	Failures func(status int, body []byte) ([]Failure, error)
	// IDField is the field of an element that a [Failure.ID] refers to, with dots
	// between nested names. Empty means "id". An element without it is known by its item's ID.
	IDField string
	// Atomic promises that the API applies all of a pack or none of it. A pack
	// that is turned down then goes again without the items that were named or,
	// if none was, is split until the bad ones stand alone.
	Atomic bool

	// kard makes that promise of a 400 alone, since Kard has another status for a partial success.
	kard bool
}

// Failure is an answer's word on one element. Its fields are:
//
//	ID       string // the element's id, or ""
//	Position int    // its place in the request, from 1, or zero
//	Status   int    // its own HTTP status, or zero for a plain rejection
//	Error    []byte // what the server said of it, which becomes the result's Body
//
// Status and Error are judged as a response's would be: a 429 goes again in a
// later pack, and a 5xx is Unknown.
type Failure = pack.Failure

// KardPack describes Kard's bulk routes. They take up to 500 transactions, or 100 users, a request.
func KardPack(items int) *Pack {
	return &Pack{Items: items, Prefix: `{"data":`, Suffix: `}`, Failures: pack.Listed, kard: true}
}

func (p *Pack) withDefaults() (*Pack, error) {
	filled := *p
	filled.MaxBytes, filled.IDField = cmp.Or(p.MaxBytes, defaultPackBytes), cmp.Or(p.IDField, "id")
	switch {
	case p.Items < 1 || p.Items > mostPackItems:
		return nil, fmt.Errorf("a pack must hold from 1 to %d items", mostPackItems)
	case filled.MaxBytes <= p.emptySize() || filled.MaxBytes > mostPackBytes:
		return nil, fmt.Errorf("a pack's bound in bytes must be over its wrapper's %d, and at most %d", p.emptySize(), mostPackBytes)
	case !json.Valid([]byte(p.Prefix + "[]" + p.Suffix)), !json.Valid([]byte(p.Prefix + `[""]` + p.Suffix)):
		return nil, errors.New("a pack's wrapper must be valid JSON around the array of its items")
	}
	return &filled, nil
}

func (p *Pack) emptySize() int { return len(p.Prefix) + len("[]") + len(p.Suffix) }

// wrapper tells, without storing them, whether the bytes around a pack have changed.
func (p *Pack) wrapper() uint32 { return crc32.ChecksumIEEE([]byte(p.Prefix + "[]" + p.Suffix)) }

// admits says why an item cannot go in a pack, if it cannot.
func (p *Pack) admits(e *entry, keyHeader string) error {
	switch size := p.emptySize() + len(e.Body); {
	case call.IsRead(e.Method):
		return fmt.Errorf("a %s has no body to pack", e.Method)
	case call.HeaderValue(e.Header, keyHeader) != "":
		return fmt.Errorf("a pack has one %s, so its items cannot bring their own", keyHeader)
	case size > p.MaxBytes:
		return fmt.Errorf("a pack of this item alone has %d bytes, and the bound is %d", size, p.MaxBytes)
	case !json.Valid(e.Body):
		// It could close the array, or pass for two elements, and shift the blame for a failure.
		return errors.New("an item in a pack must be one JSON value")
	}
	return nil
}

// build returns a pack's body, and points each member's Body into it.
func (p *Pack) build(members []*entry) []byte {
	size := p.emptySize() + len(members)
	for _, e := range members {
		size += len(e.Body)
	}
	body := append(append(make([]byte, 0, size), p.Prefix...), '[')
	for i, e := range members {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, e.Body...)
		e.Body = body[len(body)-len(e.Body):]
	}
	return append(append(body, ']'), p.Suffix...)
}

// ids returns the name by which an answer knows each member.
func (p *Pack) ids(members []*entry) []string {
	ids := make([]string, len(members))
	for i, e := range members {
		ids[i] = cmp.Or(pack.ElementID(e.Body, p.IDField), e.ID)
	}
	return ids
}

// isAtomic says whether an answer with this status has applied all of its pack or none.
func (p *Pack) isAtomic(status int) bool {
	return p.Atomic || p.kard && status == http.StatusBadRequest
}
