package batch

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

const maxID = 1024

// entry is an item with its defaults filled in and its place in the journal.
type entry struct {
	Item
	derived bool
	// copyOf is the line of an identical item before this one, if neither has an id.
	copyOf  int
	content [16]byte
	// state starts as the journal's record. Its At is zero if the journal has none.
	state state
	plan  plan
	// sent says that this run has made a request that carried the item.
	sent bool
	// filed is what the job's own books say of the item, which lag while it is in flight.
	filed filing
	turn
}

func (e *entry) changed() bool { return e.state.At != 0 && e.state.Content != e.content }

func itemName(id string) string { return "item " + id }
func keyName(key string) string { return "key " + key }

// digest is part of the journal's format: stored records hold its results.
func digest(method, address string, header http.Header, body []byte) [16]byte {
	head := make([]byte, 0, 256)
	add := func(text string) { head = append(binary.AppendUvarint(head, uint64(len(text))), text...) }
	add(method)
	add(address)
	header = canonical(header)
	for _, name := range sortedNames(header) {
		add(name)
		head = binary.AppendUvarint(head, uint64(len(header[name])))
		for _, value := range header[name] {
			add(value)
		}
	}
	add("")
	hash := sha256.New()
	hash.Write(head)
	hash.Write(body)
	return [16]byte(hash.Sum(head[:0]))
}

func sortedNames(header http.Header) []string {
	if len(header) == 0 {
		return nil // as most items have it, and far cheaper
	}
	return slices.Sorted(maps.Keys(header))
}

// address leaves out the user and password, which may change between runs.
func address(u *url.URL) string { return origin(u) + u.RequestURI() }

// canonical copies header with its names in canonical form.
func canonical(header http.Header) http.Header {
	if len(header) == 0 {
		return nil
	}
	copied := make(http.Header, len(header))
	for _, name := range sortedNames(header) {
		key := http.CanonicalHeaderKey(name)
		copied[key] = append(copied[key], header[name]...)
	}
	return copied
}

// lookUp finds out which item this is, and marks it as met in this pass.
func (j *Job) lookUp(item Item, position int) (*entry, error) {
	e := &entry{}
	return e, j.lookUpAs(e, item, position)
}

func (j *Job) lookUpAs(e *entry, item Item, position int) error {
	*e = entry{Item: item, derived: item.ID == ""}
	e.Line = cmp.Or(e.Line, position)
	err := j.complete(e)
	if err == nil {
		err = j.locate(e)
	}
	if err != nil {
		return e.locateError(err)
	}
	return nil
}

func (e *entry) locateError(err error) error { return fmt.Errorf("line %d: %w", e.Line, err) }

func (j *Job) complete(e *entry) (err error) {
	if len(e.ID) > maxID || !utf8.ValidString(e.ID) {
		return fmt.Errorf("an id must be valid UTF-8 of at most %d bytes", maxID)
	}
	// Most items go where the last one went.
	if j.last.full == "" || j.last.given != e.URL {
		if j.last, err = j.destinationOf(e.URL); err != nil {
			return err
		}
	}
	e.Method, e.URL, e.Header = cmp.Or(e.Method, j.config.Method), j.last.full, canonical(e.Header)
	if e.content = digest(e.Method, j.last.address, e.Header, e.Body); e.Flaw != "" {
		e.content = digest("flawed", "", nil, e.Body) // so that mending the flaw alone is a change
	}
	return nil
}

// destination is an item's URL as it was given, in full, and as its digest takes it.
type destination struct{ given, full, address string }

func (j *Job) destinationOf(given string) (_ destination, err error) {
	target := j.target
	if given != "" {
		if target, err = j.target.Parse(given); err != nil {
			return destination{}, fmt.Errorf("the URL is not valid: %w", secret.WithoutURL(err))
		}
		if origin(target) != j.identity.Origin {
			return destination{}, fmt.Errorf("the URL leads to %s, but the job's target is %s", origin(target), j.identity.Origin)
		}
	}
	return destination{given, target.String(), address(target)}, nil
}

func (j *Job) locate(e *entry) error {
	if e.derived {
		e.ID = hex.EncodeToString(e.content[:12])
	}
	met, err := j.meet(itemName(e.ID), e.Line)
	if err == nil && met.Copies > 1 && e.derived {
		// Identical items are interchangeable, so counting them is not relying on position.
		e.ID, e.copyOf = fmt.Sprintf("%s-%d", e.ID, met.Copies), met.Line
		met, err = j.meet(itemName(e.ID), e.Line)
	}
	if err != nil {
		return err
	}
	if met.Copies > 1 {
		return fmt.Errorf("the id %q is %w from line %d", e.ID, ErrDuplicate, met.Line)
	}
	if key := call.HeaderValue(e.Header, j.paced.KeyHeader()); key != "" {
		if keyMet, err := j.meet(keyName(key), e.Line); err != nil {
			return err
		} else if keyMet.Copies > 1 {
			return fmt.Errorf("the idempotency key %q is %w from line %d", key, ErrDuplicate, keyMet.Line)
		}
	}
	e.state.Record = journal.Record{ID: e.ID, Derived: e.derived}
	if met.At != 0 {
		e.state.Record, err = j.journal.Get(met.At)
	}
	e.filed = filingOf(&e.state.Record)
	return err
}

func (j *Job) meet(name string, line int) (met index.Entry, err error) {
	err = j.index.Update(name, func(e index.Entry) index.Entry {
		if e.Pass != j.pass {
			e.Pass, e.Copies, e.Line = j.pass, 0, line
		}
		e.Copies++
		met = e
		return e
	})
	return met, err
}
