package testserver

import (
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// incoming is one request, and what it asks of the server.
type incoming struct {
	Write
	request *http.Request
	body    []byte
	claims  []claim
	work    time.Duration
	// dice gives the same throws for the same request, so that every attempt, and the ideal client, meet the same work.
	dice rand.PCG
	// luck differs with each attempt.
	luck *rand.Rand
	// turn is the number by which a balancer picks a node.
	turn int
	// prompt is set by the servers of language models.
	prompt *prompt
}

// throw returns a number from 0 to 1.
func (c *incoming) throw() float64 { return float64(c.dice.Uint64()>>11) / (1 << 53) }

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	if r.ContentLength <= 0 || r.ContentLength > maxBody {
		return io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

// fingerprint tells apart the calls of a job.
func fingerprint(r *http.Request, body []byte) uint64 {
	return uint64(crc32.ChecksumIEEE(body))<<32 | uint64(crc32.ChecksumIEEE([]byte(r.URL.RequestURI())))
}

func (s *Server) receive(r *http.Request, body []byte, turn int) *incoming {
	call := &incoming{request: r, body: body, turn: turn}
	call.Write = Write{Method: r.Method, URI: r.URL.RequestURI(), Key: idempotencyKey(r.Header), Body: string(body)}
	if s.api.account != nil {
		call.Account = s.api.account(r)
	}
	if s.api.claims != nil || s.options.Work != (Span{}) {
		call.dice.Seed(s.options.Seed, fingerprint(r, body))
		call.work = s.options.Work.at(call.throw())
	}
	if s.api.claims != nil {
		call.claims = s.api.claims(call)
	} else {
		call.claims = s.plainClaims(call.Account)
	}
	return call
}

// idempotencyKey finds the key however its name is spelt, which spares Direct a copy of the headers.
func idempotencyKey(header http.Header) string {
	for _, name := range [...]string{"idempotency-key", "Idempotency-Key"} {
		if values := header[name]; len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// plainClaims is one request against the account's only limit.
func (s *Server) plainClaims(account string) []claim {
	if s.plain[account] == nil {
		s.plain[account] = []claim{{
			owner: account, start: s.api.newLimiter, charge: charge{cost: 1}, ban: s.api.ban, countsRefusals: s.api.countsRefusals,
		}}
	}
	return s.plain[account]
}

// one is a claim of one request.
func one(name, owner string, limit Limit) claim {
	return claim{name: name, owner: owner, start: limit.start, charge: charge{cost: 1}}
}
