package testserver

import (
	"net/http"
	"strconv"
)

type storedKey struct{ account, key string }

type storedWrite struct {
	write Write
	id    int
}

// process answers a request that the limiter admitted.
func (s *Server) process(call *incoming) *reply {
	faults, draw := s.options.Faults, call.luck.Float64()
	strikes := func(probability float64) bool {
		draw -= probability
		return draw < 0
	}
	switch {
	case strikes(faults.Hang):
		answer := jsonReply(http.StatusServiceUnavailable, "{}")
		answer.hang = true
		return answer
	case strikes(faults.Fail):
		return jsonReply(http.StatusServiceUnavailable, `{"message":"unavailable"}`)
	}
	before := s.stats.Applied
	answer := s.apply(call.request, call.body, call.Write)
	if faults.LoseEvery > 0 && s.stats.Applied > before {
		s.applying++
		answer.lost = s.applying%faults.LoseEvery == 0
	}
	switch {
	case strikes(faults.LoseReply):
		answer.lost = true
	case strikes(faults.FailAfter):
		return jsonReply(http.StatusBadGateway, `{"message":"bad gateway"}`)
	}
	return answer
}

func (s *Server) apply(r *http.Request, body []byte, write Write) *reply {
	if answer := s.applyBulk(r, body, write); answer != nil {
		return answer
	}
	if s.api.validate != nil {
		if answer := s.api.validate(r, body); answer != nil {
			return answer
		}
	}
	if isRead(r) {
		return jsonReply(http.StatusOK, `{"data":[]}`)
	}
	key := storedKey{write.Account, write.Key}
	if stored := s.keys[key]; stored != nil {
		if stored.write != write {
			return noryoProblem(http.StatusConflict, "idempotency_key_reused", "Key reused", "This key belongs to another request.")
		}
		s.stats.Replayed++
		answer := created(stored.id)
		answer.header.Set("Idempotent-Replayed", "true")
		return answer
	}
	s.stats.Applied++
	if !s.options.NoLedger {
		s.ledger = append(s.ledger, write)
		if s.api.honoursKeys && write.Key != "" {
			s.keys[key] = &storedWrite{write, s.stats.Applied}
		}
	}
	return created(s.stats.Applied)
}

func created(id int) *reply { return jsonReply(http.StatusOK, `{"id":`+strconv.Itoa(id)+"}") }

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }
