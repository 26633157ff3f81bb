package testserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
)

// NoryoSandbox is the bucket that Noryo publishes.
var NoryoSandbox = Bucket{Capacity: 60, PerSecond: 5}

// NewNoryo imitates Noryo: one bucket for each key, and an idempotency store.
//
// Noryo's page names no routes and no auth header, so any path is served and
// the key is whatever Authorization or X-Api-Key holds. The keys "revoked",
// "inactive" and "readonly", a path ending in /missing, and a body that holds
// "invalid":true draw the matching errors.
func NewNoryo(bucket Bucket, options Options) *Server {
	return newServer(api{
		newLimiter:  bucket.start,
		account:     noryoKey,
		screen:      noryoScreen,
		validate:    noryoValidate,
		honoursKeys: true,
		refuse: func(d decision) *reply {
			const detail = "Too many requests. Retry after the delay given by Retry-After."
			return noryoProblem(http.StatusTooManyRequests, "rate_limited", "Rate limited", detail).
				set("Retry-After", wholeSeconds(d.wait))
		},
		announce: func(r *http.Request, answer *reply, d decision) {
			if !d.admitted || answer.status == http.StatusOK && !isRead(r) {
				answer.set("Noryo-RateLimit-Limit", d.limit).set("Noryo-RateLimit-Remaining", d.remaining)
			}
		},
	}, options)
}

// SetBucket changes the limit of an account that is counted by a bucket.
func (s *Server) SetBucket(account string, bucket Bucket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.book.counter(&s.plainClaims(account)[0]).(*tokenBucket).become(time.Now(), bucket)
}

func noryoKey(r *http.Request) string {
	return cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"))
}

func noryoScreen(r *http.Request, body []byte) *reply {
	key, writeKey := noryoKey(r), idempotencyKey(r.Header)
	switch {
	case key == "" || key == "revoked":
		return noryoProblem(http.StatusUnauthorized, "unauthorized", "Unauthorized", "The API key is missing or not usable.")
	case key == "inactive":
		return noryoProblem(http.StatusForbidden, "account_inactive", "Account inactive", "The account is not active.")
	case isRead(r) || len(body) == 0:
		return nil
	case len(body) > maxBody:
		return noryoProblem(http.StatusRequestEntityTooLarge, "payload_too_large", "Too large", "The body is too large.")
	case !strings.Contains(r.Header.Get("Content-Type"), "json"):
		return noryoProblem(http.StatusUnsupportedMediaType, "unsupported_media_type", "Not JSON", "Send application/json.")
	case !json.Valid(body):
		return noryoProblem(http.StatusBadRequest, "invalid_json", "Invalid JSON", "The body is not JSON.")
	case writeKey != "" && uuid.Validate(writeKey) != nil:
		return noryoProblem(http.StatusBadRequest, "invalid_idempotency_key", "Invalid key", "The key is not a UUID.")
	}
	return nil
}

func noryoValidate(r *http.Request, body []byte) *reply {
	switch {
	case noryoKey(r) == "readonly" && !isRead(r):
		return noryoProblem(http.StatusForbidden, "insufficient_scope", "Insufficient scope", "This key cannot write.")
	case strings.HasSuffix(r.URL.Path, "/missing"):
		return noryoProblem(http.StatusNotFound, "not_found", "Not found", "There is no such resource.")
	case markedInvalid(body):
		return noryoProblem(http.StatusBadRequest, "invalid_request", "Invalid request", "A field is not valid.")
	}
	return nil
}

func markedInvalid(body []byte) bool { return bytes.Contains(body, []byte(`"invalid":true`)) }

func noryoProblem(status int, code, title, detail string) *reply {
	answer := jsonReply(status, fmt.Sprintf(
		`{"type":"https://developer.noryo.app/errors/%s","title":%q,"status":%d,"code":%q,"detail":%q,"request_id":"req_%.8s"}`,
		code, title, status, code, detail, uuid.NewString()))
	answer.header.Set("Content-Type", "application/problem+json")
	return answer
}
