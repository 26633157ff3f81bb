package testserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// KardLimits are the figures of Kard's ramp. A zero field takes the published one.
type KardLimits struct {
	Floor   float64 // 100 a second
	Growth  float64 // 0.05
	MinStep float64 // 10
	Fall    float64 // 10
	Burst   float64 // 400
	// Start is the rate already allowed when the server starts.
	Start float64
	// Strict counts in one-second windows in place of a bucket.
	Strict bool
	// Phase is how far into its first second the server is when it starts.
	Phase time.Duration
}

// NewKard imitates Kard: one ramp for each issuer named in a path that begins
// /v2/issuers/{id}/, and no regard for idempotency keys. A write that is not
// JSON, or that holds "invalid":true, gets a 400. See kardBulk for the bulk routes.
func NewKard(limits KardLimits, options Options) *Server {
	limits.Floor = cmp.Or(limits.Floor, 100)
	limits.Growth = cmp.Or(limits.Growth, 0.05)
	limits.MinStep = cmp.Or(limits.MinStep, 10)
	limits.Fall = cmp.Or(limits.Fall, 10)
	limits.Burst = cmp.Or(limits.Burst, 400)
	return newServer(api{
		newLimiter: limits.start,
		account:    kardIssuer,
		bulk:       kardBulk,
		validate: func(r *http.Request, body []byte) *reply {
			if !isRead(r) && len(body) > 0 && (!json.Valid(body) || markedInvalid(body)) {
				return kardError(http.StatusBadRequest, "The request body is not valid")
			}
			return nil
		},
		refuse: func(decision) *reply {
			const detail = "Too many requests for this issuer; retry after the Retry-After header"
			return kardError(http.StatusTooManyRequests, detail).set("Retry-After", 1)
		},
	}, options)
}

func kardIssuer(r *http.Request) string {
	rest, found := strings.CutPrefix(r.URL.Path, "/v2/issuers/")
	if !found {
		return ""
	}
	issuer, _, _ := strings.Cut(rest, "/")
	return issuer
}

func kardError(status int, detail string) *reply {
	return jsonReply(status, fmt.Sprintf(`{"errors":[{"status":"%d","title":%q,"detail":%q}]}`,
		status, http.StatusText(status), detail))
}

type kardRamp struct {
	KardLimits
	allowed, tokens, admitted float64
	at, tick                  time.Time
}

func (l KardLimits) start(now time.Time) limiter {
	allowed := max(l.Floor, l.Start)
	return &kardRamp{KardLimits: l, allowed: allowed, tokens: max(l.Burst, allowed), at: now, tick: now.Add(time.Second - l.Phase)}
}

func (k *kardRamp) step(rate float64) float64 { return max(rate*(1+k.Growth), rate+k.MinStep) }

func (k *kardRamp) refill(now time.Time) {
	k.tokens = min(max(k.Burst, k.allowed), k.tokens+now.Sub(k.at).Seconds()*k.allowed)
	k.at = now
}

func (k *kardRamp) look(now time.Time, _ float64) decision {
	for !now.Before(k.tick) {
		k.refill(k.tick)
		k.allowed = max(min(max(k.Floor, k.step(k.admitted)), k.step(k.allowed)), k.allowed-k.Fall)
		k.admitted, k.tick = 0, k.tick.Add(time.Second)
	}
	k.refill(now)
	d := decision{now: now, admitted: k.admitted+1 <= k.allowed, rate: k.allowed, soonest: k.tick.Sub(now)}
	if !k.Strict {
		d.admitted, d.soonest = k.tokens >= 1, min(d.soonest, seconds((1-k.tokens)/k.allowed))
	}
	return d
}

func (k *kardRamp) spend(time.Time, charge) { k.tokens, k.admitted = k.tokens-1, k.admitted+1 }

func (k *kardRamp) release(time.Time, charge) {}

func (k *kardRamp) resize(_ time.Time, factor float64) {
	k.Floor, k.allowed = k.Floor*factor, k.allowed*factor
}

func (k *kardRamp) clone() limiter { c := *k; return &c }
