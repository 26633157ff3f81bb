package jq

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"

	"github.com/evenpace-go/evenpace/internal/provider"
)

// Parsed JSON can take forty times its size. So of a large body, only the fields
// that the expressions name are parsed, one body at a time, and within a bound.
const (
	largeBody = 64 << 10
	// maxValues take about 100 MB, if an object counts as objectWeight of them.
	maxValues, objectWeight = 2_000_000, 6
)

var (
	oneLarge   sync.Mutex
	errTooMany = errors.New("the expressions look into over 2 million of its values")
)

// needs is what the expressions look at.
type needs struct {
	headers bool
	// fields are the body's, at its top level, unless whole is set.
	fields []string
	whole  bool
}

// parsed is an answer as the expressions see it. An empty body is null, and any other that is not JSON is a string.
type parsed struct {
	input
	// broken says that the body only begins as JSON, and isJSON is true of that too.
	isJSON, broken bool
}

// parse returns done, to be called once the result is no longer needed.
func (n *needs) parse(status int, header http.Header, body []byte) (p parsed, done func(), err error) {
	p.status, done = status, func() {}
	if header != nil && n.headers {
		headers := make(map[string]value, len(header))
		for name, values := range header {
			headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
		p.headers = headers
	}
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
	case !json.Valid(body):
		p.body, p.broken = string(body), body[0] == '{' || body[0] == '['
		p.isJSON = p.broken
	case len(body) <= largeBody:
		p.body, p.isJSON = decode(body), true
	default:
		oneLarge.Lock()
		values := 0
		p.isJSON = true
		p.body, err = n.decodeLarge(body, &values)
		done = func() {
			if values > maxValues/4 {
				runtime.GC() // or the next one's values would lie beside these
			}
			oneLarge.Unlock()
		}
	}
	return p, done, err
}

func (n *needs) decodeLarge(body []byte, values *int) (value, error) {
	fits := func(text []byte) bool {
		*values += bytes.Count(text, []byte(",")) + objectWeight*bytes.Count(text, []byte("{")) + bytes.Count(text, []byte("["))
		return *values <= maxValues
	}
	switch {
	case !n.whole && body[0] == '[':
		return []value{}, nil // no list has fields
	case n.whole || body[0] != '{':
		if !fits(body) {
			return nil, errTooMany
		}
		return decode(body), nil
	}
	object := map[string]value{}
	for name, text := range provider.Fields(body) {
		if !slices.Contains(n.fields, name) {
			continue
		}
		if !fits(text) {
			return nil, errTooMany
		}
		object[name] = decode(text)
	}
	return object, nil
}

// decode takes valid JSON. It keeps every digit of a number, since ids are often longer than a float.
func decode(text []byte) (decoded value) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

func needsOf(all []*expression) (n needs) {
	for _, e := range all {
		n.headers = n.headers || e.uses("$headers")
		n.add(e.query)
	}
	return n
}

// add notes what a query takes from its input. It knows the common forms, and any other needs the whole.
func (n *needs) add(q *gojq.Query) {
	switch {
	case q == nil:
	case len(q.FuncDefs)+len(q.Patterns) > 0:
		n.whole = true
	case q.Term != nil:
		n.addTerm(q.Term)
	case q.Op == gojq.OpPipe:
		n.add(q.Left)
	case slices.Contains(plainOperators, q.Op):
		n.add(q.Left)
		n.add(q.Right)
	default:
		n.whole = true
	}
}

// plainOperators give both sides the same input, and do not pass it on.
var plainOperators = []gojq.Operator{
	gojq.OpComma, gojq.OpAlt, gojq.OpAnd, gojq.OpOr, gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe,
	gojq.OpAdd, gojq.OpSub, gojq.OpMul, gojq.OpDiv,
}

func (n *needs) addTerm(t *gojq.Term) {
	for _, suffix := range t.SuffixList {
		if index := suffix.Index; index != nil {
			n.add(index.Start)
			n.add(index.End)
			n.whole = n.whole || index.Str != nil && index.Str.Queries != nil
		}
	}
	switch {
	case t.Type == gojq.TermTypeIndex && t.Index.Name != "":
		n.fields = append(n.fields, t.Index.Name)
	case t.Type == gojq.TermTypeQuery:
		n.add(t.Query)
	case t.Type == gojq.TermTypeArray:
		n.add(t.Array.Query)
	case t.Type == gojq.TermTypeFunc && strings.HasPrefix(t.Func.Name, "$"), t.Type == gojq.TermTypeString && t.Str.Queries == nil,
		t.Type == gojq.TermTypeNumber, t.Type == gojq.TermTypeNull, t.Type == gojq.TermTypeTrue, t.Type == gojq.TermTypeFalse:
	default:
		n.whole = true
	}
}
