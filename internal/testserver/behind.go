package testserver

import (
	"context"
	"net/http"
	"time"
)

// NewBehind puts someone else's middleware in front of a server that has no
// limit of its own. model is that middleware's limit, and serves only for Ideal.
// The server must be called through Direct.
func NewBehind(middleware func(http.Handler) http.Handler, model Limit, options Options) *Server {
	s := newServer(api{newLimiter: model.start}, options)
	s.front = middleware(http.HandlerFunc(s.serveAdmitted))
	return s
}

// passage is the context's key to a *visit.
type passage struct{}

type visit struct {
	*incoming
	admitted bool
}

func (s *Server) serveBehind(w http.ResponseWriter, r *http.Request, body []byte) {
	s.mu.Lock()
	arrived := time.Now()
	s.stats.Requests++
	v := &visit{incoming: s.receive(r, body, 0)}
	s.noteEarly(arrived, v.Write)
	s.mu.Unlock()

	s.front.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), passage{}, v)))

	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header()["Date"] = s.date.at(time.Now())
	if second := s.record(arrived.Sub(s.started), 0); !v.admitted {
		second.Refused++
		s.stats.Refused++
		s.notBefore[v.Write] = arrived.Add((&reply{header: w.Header()}).retryAfter())
	}
}

func (s *Server) serveAdmitted(w http.ResponseWriter, r *http.Request) {
	v := r.Context().Value(passage{}).(*visit)
	s.mu.Lock()
	v.admitted = true
	answer := s.apply(r, v.body, v.Write)
	s.mu.Unlock()
	pause(r.Context(), v.work)
	answer.writeTo(r.Context(), w)
}
