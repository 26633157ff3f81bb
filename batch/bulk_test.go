package batch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

type element struct {
	ID string `json:"id"`
	// Fault is how the server treats it: "207" names it among the applied, "400"
	// names it and applies nothing, and "mute" applies nothing and names none.
	Fault string `json:"fault,omitempty"`
}

// bulk is a bulk route in Kard's shape, which can also honour keys.
type bulk struct {
	mu          sync.Mutex
	honoursKeys bool
	maxBytes    int
	// namesOne makes a 400 name only the first bad element.
	namesOne bool
	// lose says whether the reply to a request, counted from 1, is dropped.
	lose func(request int) bool

	requests []sentPack
	applied  map[string]int
	stored   map[string]storedPack
}

type sentPack struct{ path, key, body string }

type storedPack struct {
	body  string
	reply *httptest.ResponseRecorder
}

func newBulkRig(t *testing.T, size int, options ...client.Option) (*rig, *bulk) {
	server := &bulk{applied: map[string]int{}, stored: map[string]storedPack{}}
	r := newRig(t, server, append(options, client.WithRate(1000, 1000))...)
	r.config.Pack = batch.KardPack(size)
	return r, server
}

func (b *bulk) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	key := r.Header.Get("Idempotency-Key")
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, sentPack{r.URL.Path, key, string(body)})
	stored, known := b.stored[key]
	if !known || !b.honoursKeys {
		stored = storedPack{string(body), httptest.NewRecorder()}
		b.answer(stored.reply, body)
		b.stored[key] = stored
	} else {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	switch {
	case b.lose != nil && b.lose(len(b.requests)):
		panic(http.ErrAbortHandler)
	case stored.body != string(body):
		w.WriteHeader(http.StatusConflict)
	default:
		w.WriteHeader(stored.reply.Code)
		_, _ = w.Write(stored.reply.Body.Bytes())
	}
}

func (b *bulk) answer(w http.ResponseWriter, body []byte) {
	var request struct{ Data []element }
	if json.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	named := map[string][]string{}
	for i, e := range request.Data {
		name := fmt.Sprintf(`"id":%q`, e.ID)
		if e.Fault == "400" {
			name = fmt.Sprintf(`"source":{"pointer":"/data/%d/fault"}`, i)
		}
		named[e.Fault] = append(named[e.Fault], fmt.Sprintf(`{%s,"detail":"%s is bad"}`, name, e.ID))
	}
	status, errors := http.StatusAccepted, named["207"]
	switch {
	case b.maxBytes > 0 && len(body) > b.maxBytes:
		status, errors = http.StatusRequestEntityTooLarge, nil
	case named["mute"] != nil:
		status, errors = http.StatusBadRequest, []string{`{"detail":"something is bad"}`}
	case named["400"] != nil:
		if status, errors = http.StatusBadRequest, named["400"]; b.namesOne {
			errors = errors[:1]
		}
	case errors != nil:
		status = http.StatusMultiStatus
	}
	for _, e := range request.Data {
		if status/100 == 2 && e.Fault == "" {
			b.applied[e.ID]++
		}
	}
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[%s]}`, strings.Join(errors, ","))
}

// elements makes items e0, e1 and so on. fault may be nil.
func elements(n int, fault func(i int) string) (items []batch.Item) {
	for i := range n {
		e := element{ID: fmt.Sprint("e", i)}
		if fault != nil {
			e.Fault = fault(i)
		}
		items = append(items, e.item())
	}
	return items
}

// item's id differs from the element's, which is the one that the server names.
func (e element) item() batch.Item {
	body, _ := json.Marshal(e)
	return batch.Item{ID: "row-" + e.ID, Body: body}
}

func faults(at map[int]string) func(int) string { return func(i int) string { return at[i] } }

// answering replies to every request alike.
func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

type counts = map[batch.Outcome]int
