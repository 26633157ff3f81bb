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

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/journal"
	"github.com/evenpace-go/evenpace/internal/scratch"
	"github.com/evenpace-go/evenpace/internal/secret"
)

const maxID = 1024

// entry is an item with its defaults filled in and its place in the journal.
type entry struct {
	Item
	derived bool
	content []byte
	seq     uint64
	// record is the journal's, and has no ID if the journal has none.
	record journal.Record
}

func itemName(id string) string { return "item " + id }
func keyName(key string) string { return "key " + key }

// digest is part of the journal's format: stored records hold its results.
func digest(method, address string, header http.Header, body []byte) []byte {
	var head []byte
	add := func(text string) { head = append(binary.AppendUvarint(head, uint64(len(text))), text...) }
	add(method)
	add(address)
	header = canonical(header)
	for _, name := range slices.Sorted(maps.Keys(header)) {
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
	return hash.Sum(nil)[:16]
}

// address leaves out the user and password, which may change between runs.
func address(u *url.URL) string { return origin(u) + u.RequestURI() }

// canonical copies header with its names in canonical form.
func canonical(header http.Header) http.Header {
	if len(header) == 0 {
		return nil
	}
	copied := make(http.Header, len(header))
	for _, name := range slices.Sorted(maps.Keys(header)) {
		key := http.CanonicalHeaderKey(name)
		copied[key] = append(copied[key], header[name]...)
	}
	return copied
}

// lookUp finds out which item this is, and marks it as met in this pass.
func (j *Job) lookUp(item Item, position int) (*entry, error) {
	e := &entry{Item: item, derived: item.ID == ""}
	e.Line = cmp.Or(e.Line, position)
	err := j.complete(e)
	if err == nil {
		err = j.locate(e)
	}
	if err != nil {
		return nil, e.locateError(err)
	}
	return e, nil
}

func (e *entry) locateError(err error) error { return fmt.Errorf("line %d: %w", e.Line, err) }

func (j *Job) complete(e *entry) (err error) {
	if len(e.ID) > maxID || !utf8.ValidString(e.ID) {
		return fmt.Errorf("an id must be valid UTF-8 of at most %d bytes", maxID)
	}
	target := j.target
	if e.URL != "" {
		if target, err = j.target.Parse(e.URL); err != nil {
			return fmt.Errorf("the URL is not valid: %w", secret.WithoutURL(err))
		}
		if origin(target) != j.identity.Origin {
			return fmt.Errorf("the URL leads to %s, but the job's target is %s", origin(target), j.identity.Origin)
		}
	}
	e.Method, e.URL, e.Header = cmp.Or(e.Method, j.config.Method), target.String(), canonical(e.Header)
	e.content = digest(e.Method, address(target), e.Header, e.Body)
	return nil
}

func (j *Job) locate(e *entry) error {
	if e.derived {
		e.ID = hex.EncodeToString(e.content[:12])
	}
	met, err := j.meet(itemName(e.ID), e.Line)
	if err == nil && met.Copies > 1 && e.derived {
		// Identical items are interchangeable, so counting them is not relying on position.
		e.ID = fmt.Sprintf("%s-%d", e.ID, met.Copies)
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
	if e.seq = met.Seq; e.seq != 0 {
		e.record, err = j.journal.Get(e.seq)
	}
	return err
}

func (j *Job) meet(name string, line int) (met scratch.Entry, err error) {
	err = j.index.Update(name, func(e *scratch.Entry) {
		if e.Pass != j.pass {
			e.Pass, e.Copies, e.Line = j.pass, 0, line
		}
		e.Copies++
		met = *e
	})
	return met, err
}

// place gives e a sequence number in the journal, unless it has one.
func (j *Job) place(e *entry) error {
	if e.seq != 0 {
		return nil
	}
	j.lastSeq++
	e.seq = j.lastSeq
	return j.index.Update(itemName(e.ID), func(stored *scratch.Entry) { stored.Seq = e.seq })
}
