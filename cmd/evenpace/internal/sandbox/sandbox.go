// Package sandbox serves an imitation of an API on loopback.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// LedgerPath lists every write that was applied.
const LedgerPath = "/_sandbox/ledger"

// Options are the flags of "evenpace sandbox".
type Options struct {
	Profile     string
	Port        uint16
	Latency     time.Duration
	LoseReplies float64
}

func (o Options) imitation() (*testserver.Server, error) {
	if o.Latency < 0 || !(o.LoseReplies >= 0 && o.LoseReplies <= 1) {
		return nil, errors.New("--latency cannot be negative, and --lose-replies must be from 0 to 1")
	}
	options := testserver.Options{Latency: o.Latency, Faults: testserver.Faults{LoseReply: o.LoseReplies}, Seed: rand.Uint64()}
	switch strings.ToLower(o.Profile) {
	case "kard":
		return testserver.NewKard(testserver.KardLimits{}, options), nil
	case "noryo":
		return testserver.NewNoryo(testserver.NoryoSandbox, options), nil
	}
	return nil, fmt.Errorf("--profile must be kard or noryo, not %q", o.Profile)
}

// Serve tells listening its address, serves until ctx ends, and returns what it saw.
func Serve(ctx context.Context, o Options, listening func(net.Addr)) (testserver.Stats, error) {
	imitation, err := o.imitation()
	if err != nil {
		return testserver.Stats{}, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(o.Port))))
	if err != nil {
		return testserver.Stats{}, fmt.Errorf("%w; choose another --port", err)
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: withExtras(imitation)}
	listening(listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return testserver.Stats{}, err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second+2*o.Latency)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	return imitation.Stats(), nil
}

// withExtras adds the ledger and a token endpoint to an imitation.
func withExtras(imitation *testserver.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet && r.URL.Path == LedgerPath:
			writeLedger(w, imitation.Ledger())
		case strings.HasSuffix(r.URL.Path, "/token") && r.PostFormValue("grant_type") != "":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"sandbox-token","token_type":"Bearer","expires_in":3600}`)
		default:
			imitation.ServeHTTP(w, r)
		}
	}
}

// writeLedger leaves out the account and the query, which may be real credentials.
func writeLedger(w http.ResponseWriter, ledger []testserver.Write) {
	w.Header().Set("Content-Type", "application/jsonl")
	encoder := json.NewEncoder(w)
	for _, write := range ledger {
		path, _, _ := strings.Cut(write.URI, "?")
		var element struct{ ID string }
		_ = json.Unmarshal([]byte(write.Body), &element) // a body need not have an id
		_ = encoder.Encode(struct {
			Method string `json:"method"`
			Path   string `json:"path"`
			Key    string `json:"key"`
			Body   string `json:"body"`
			ID     string `json:"id,omitempty"`
		}{write.Method, path, write.Key, write.Body, element.ID})
	}
}
