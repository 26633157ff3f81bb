package testserver

import (
	"math/rand/v2"
	"net/http"
	"time"
)

// handle counts a request that has arrived, and decides its answer.
func (s *Server) handle(r *http.Request, body []byte, luck *rand.Rand) *reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.stats.Requests++
	if s.api.screen != nil {
		if answer := s.api.screen(r, body); answer != nil {
			return answer
		}
	}
	turn := s.stats.Requests
	if s.api.shuffles {
		turn = luck.Int()
	}
	call := s.receive(r, body, turn)
	call.luck = luck
	s.noteEarly(now, call.Write)
	s.book.advance(now)
	answer := s.answer(now, call)
	if wait := answer.retryAfter(); wait > 0 && !s.options.NoLedger {
		s.notBefore[call.Write] = now.Add(wait)
	}
	if answer.header["Date"] == nil {
		answer.header["Date"] = s.date.at(now.Add(answer.work + s.api.skew))
	}
	return answer
}

// noteEarly counts a request that comes before its own Retry-After is over.
func (s *Server) noteEarly(now time.Time, write Write) {
	if now.Before(s.notBefore[write]) {
		s.stats.Early++
	}
	delete(s.notBefore, write)
}

func (s *Server) answer(now time.Time, call *incoming) *reply {
	at := now.Sub(s.started)
	if answer := s.nuisance(at, call); answer != nil {
		s.record(at, 0).Spurious++
		s.stats.Spurious++
		return answer
	}
	verdict, wasted := s.decide(now, call)
	second := s.record(at, verdict.rate)
	var answer *reply
	switch {
	case wasted:
		second.Spurious++
		s.stats.Spurious++
		answer = s.noise()
	case !verdict.admitted:
		second.Refused++
		s.stats.Refused++
		answer = s.api.refuse(verdict)
	case s.api.timeout > 0 && verdict.delay+call.work > s.api.timeout:
		second.Refused++
		s.stats.Refused++
		s.process(call)
		answer = gatewayPage(http.StatusGatewayTimeout)
		answer.work = s.api.timeout
	default:
		answer = s.process(call)
		if answer.work = verdict.delay + call.work; s.api.succeed != nil && answer.status == http.StatusOK {
			s.api.succeed(call, answer)
		}
	}
	switch {
	case s.api.announce == nil:
	case s.api.readsLate && answer.work > 0 && answer.parts == nil:
		answer.finish = func() { s.announceLate(call, answer) }
	default:
		s.misstate(at, &verdict)
		s.api.announce(call.request, answer, verdict)
	}
	return answer
}

// decide puts a request to its limits. It is wasted if noise strikes once they have admitted it.
func (s *Server) decide(now time.Time, call *incoming) (verdict decision, wasted bool) {
	obstacle, _, delay := s.book.obstacle(now, call.claims)
	ban := s.serving(now, call.Account)
	switch {
	case ban != nil:
	case obstacle != nil:
		if s.book.refuse(now, call.claims); obstacle.ban.For > 0 {
			ban = s.impose(now, call.Account, obstacle)
		}
	case s.options.Noise.Charged && s.options.Noise.strikes(now.Sub(s.started), call.luck):
		s.book.admit(now, call.claims, 0)
		wasted = true
	default:
		s.book.admit(now, call.claims, call.work)
	}
	verdict = s.book.read(now, call.claims, obstacle)
	if verdict.call, verdict.delay = call, delay; ban != nil {
		verdict.admitted, verdict.banned, verdict.name, verdict.wait = false, true, ban.name, ban.until.Sub(now)
	}
	return verdict, wasted
}

func (s *Server) announceLate(call *incoming, answer *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.book.advance(now)
	verdict := s.book.read(now, call.claims, nil)
	verdict.call = call
	s.api.announce(call.request, answer, verdict)
}

// record counts a request in its second.
func (s *Server) record(at time.Duration, allowed float64) *Second {
	index := int(at / time.Second)
	for len(s.history) <= index {
		s.history = append(s.history, Second{Allowed: allowed})
	}
	s.history[index].Requests++
	return &s.history[index]
}
