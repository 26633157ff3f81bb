package testserver

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// Rules compose a server from limits and a way of speaking about them.
type Rules struct {
	// Limit covers the whole server, whatever credential a request carries. It is the one that Style states.
	Limit Limit
	// Routes gives paths a limit of their own, in place of that one.
	Routes map[string]Limit
	// Unstated are further limits that every request must fit.
	Unstated []Limit
	// Costs says what a path's requests count for, where that is not one.
	Costs map[string]int
	// Nodes each keep all the limits, and count apart. A balancer takes them in turn, or at random if Shuffled.
	Nodes    int
	Shuffled bool
	Ban      Ban
	// CountsRefusals charges a refused request like any other, as HAProxy does.
	CountsRefusals bool

	Style  Style
	Advice Advice
	// Stale is how far the stated balance lags behind the counter.
	Stale time.Duration
	// Skew is how far the server's clock is ahead. ResetSkew is added to a reset in Unix time, but not to Date.
	Skew, ResetSkew time.Duration
}

// Advice makes Retry-After untrue: it is Fixed, or else the true wait Times a factor.
type Advice struct {
	Fixed time.Duration
	Times float64
}

func (a Advice) given(wait time.Duration) time.Duration {
	return cmp.Or(a.Fixed, time.Duration(cmp.Or(a.Times, 1)*float64(wait)))
}

// New serves any path under the rules.
func New(rules Rules, options Options) *Server {
	a := api{
		newLimiter: rules.Limit.start, ban: rules.Ban, countsRefusals: rules.CountsRefusals,
		noise: rules.Style.noise, skew: rules.Skew, shuffles: rules.Shuffled,
		refuse: func(d decision) *reply {
			d.wait = rules.Advice.given(d.wait)
			return rules.Style.refuse(d)
		},
	}
	if backend, isBackend := rules.Limit.(Backend); isBackend {
		a.timeout = backend.Timeout
	}
	if rules.Style.state != nil {
		a.announce = rules.announcer()
	}
	if rules.Routes != nil || rules.Unstated != nil || rules.Costs != nil || rules.Nodes > 1 {
		a.claims = rules.claims
	}
	return newServer(a, options)
}

func (r *Rules) node(call *incoming) int { return call.turn % max(1, r.Nodes) }

func (r *Rules) claims(call *incoming) []claim {
	path, node := call.request.URL.Path, strconv.Itoa(r.node(call))
	claims := append(make([]claim, 0, 1+len(r.Unstated)), one("", node, r.Limit))
	if limit := r.Routes[path]; limit != nil {
		claims[0] = one(path, node, limit)
	}
	for i, limit := range r.Unstated {
		claims = append(claims, one(strconv.Itoa(i), node, limit))
	}
	for i := range claims {
		claims[i].cost, claims[i].ban, claims[i].countsRefusals = float64(cmp.Or(r.Costs[path], 1)), r.Ban, r.CountsRefusals
	}
	return claims
}

// announcer states Limit, even where another has refused.
func (r *Rules) announcer() func(*http.Request, *reply, decision) {
	recent := make([][]decision, max(1, r.Nodes))
	return func(_ *http.Request, answer *reply, d decision) {
		readings := &recent[r.node(d.call)]
		if d.each != nil {
			d = d.each[0]
		}
		if r.Stale > 0 {
			for *readings = append(*readings, d); d.now.Sub((*readings)[0].now) > r.Stale; {
				*readings = (*readings)[1:]
			}
			d = (*readings)[0]
		}
		d.now = d.now.Add(r.Skew + r.ResetSkew)
		r.Style.state(answer, d)
	}
}
