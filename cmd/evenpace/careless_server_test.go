//go:build unix

package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// payment is a row. Ref is what it truly is; ID is the column that gets mangled.
type payment struct {
	ID     string `json:"id"`
	Ref    string `json:"ref"`
	Amount string `json:"amount"`
}

func (p payment) valid() bool { return !strings.HasPrefix(p.Amount, "-") }

type reply struct {
	status int
	body   string
	header []string
}

var (
	accepted = reply{status: http.StatusOK, body: `{"ok":true,"received":"in full"}`}
	denials  = []reply{
		{status: 200, body: `{"ok":false,"error":"try_later"}`},
		{status: 200, body: "\ufeff" + `{"success":false}`},
		{status: 201, body: `{"errors":[{"message":"not stored"}]}`},
		{status: 200, body: `{"data":{"pay":null},"errors":[{"message":"was submitted too quickly"}]}`},
		{status: 200, body: `{"data":{"pay":{"userErrors":[{"message":"closed"}]}}}`},
		{status: 200, body: `<!DOCTYPE html><title>Log in</title>`, header: []string{"Content-Type", "text/html"}},
		{status: 202, header: []string{"X-Amzn-Waf-Action", "challenge"}},
		{status: 207, body: `{"outcome":"mixed"}`},
	}
)

// bank is an API with one of each fault that a seed may draw, and a ledger of what it applied.
type bank struct {
	atomic, keys, packed bool

	mu     sync.Mutex
	random *rand.Rand
	// trouble is the share of requests that meet a fault.
	trouble float64
	ledgers map[string][]payment
	replies map[string]reply
}

func (b *bank) ledger(account string) []payment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.ledgers[account])
}

func (b *bank) calm() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trouble = 0
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var pack struct{ Rows []payment }
	body, err := io.ReadAll(r.Body)
	if !b.packed {
		body = fmt.Appendf(nil, `{"rows":[%s]}`, body)
	}
	if err != nil || json.Unmarshal(body, &pack) != nil {
		panic(http.ErrAbortHandler)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	troubled := func() bool { return b.random.Float64() < b.trouble/2 }
	account := r.Header.Get("Authorization")
	key := account + r.Header.Get("Idempotency-Key")
	answer, replayed := b.replies[key]
	switch {
	case replayed:
		w.Header().Set("Idempotent-Replayed", "true")
	case troubled():
		answer = b.fail(len(pack.Rows))
	default:
		if answer = b.apply(account, pack.Rows); b.keys {
			b.replies[key] = answer
		}
	}
	if !troubled() {
		answer.write(w, r, 1)
		return
	}
	switch b.random.IntN(3) {
	case 0:
		w.WriteHeader(http.StatusBadGateway)
		return
	case 1:
		answer.write(w, r, b.random.Float64())
	}
	panic(http.ErrAbortHandler)
}

// fail applies nothing.
func (b *bank) fail(rows int) reply {
	switch pick := b.random.IntN(len(denials) + 3); {
	case pick < len(denials):
		return denials[pick]
	case pick == len(denials) && b.packed:
		return reply{status: 200, body: "[" + strings.Repeat(`{"success":false},`, rows-1) + `{"success":false}]`}
	case pick == len(denials)+1:
		return reply{status: http.StatusInternalServerError}
	}
	panic(http.ErrAbortHandler)
}

func (b *bank) apply(account string, rows []payment) reply {
	valid := slices.DeleteFunc(slices.Clone(rows), func(p payment) bool { return !p.valid() })
	if len(valid) == len(rows) || !b.atomic {
		b.ledgers[account] = append(b.ledgers[account], valid...)
	}
	if len(valid) == len(rows) {
		return accepted
	}
	return reply{status: []int{400, 409, 422}[b.random.IntN(3)], body: `{"message":"an amount is negative"}`}
}

// write sends a share of the reply's body, compressed if the caller can take that.
func (a reply) write(w http.ResponseWriter, r *http.Request, share float64) {
	w.Header().Set("Content-Type", "application/json")
	for pair := range slices.Chunk(a.header, 2) {
		w.Header().Set(pair[0], pair[1])
	}
	body := a.body
	if body != "" && r.Header.Get("Accept-Encoding") == "gzip" {
		var packed strings.Builder
		packer, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
		_, _ = io.WriteString(packer, body)
		_ = packer.Close()
		body = packed.String()
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, body[:int(share*float64(len(body)))])
	_ = http.NewResponseController(w).Flush()
}
