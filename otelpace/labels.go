package otelpace

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	scopeKey    = attribute.Key("evenpace.scope")
	outcomeKey  = attribute.Key("evenpace.outcome")
	priorityKey = attribute.Key("evenpace.priority")
	durationKey = attribute.Key("evenpace.duration")
	retryInKey  = attribute.Key("evenpace.retry_in")

	other = "_OTHER"
	// maxLabels is how many hosts, and how many scopes, are reported by name.
	maxLabels = 100
	// maxLength leaves room for the longest DNS name, a port and an issuer.
	maxLength = 512
)

// label names a host and, unless scope is empty, one of its limits.
type label struct{ host, scope string }

func (l label) attributes() []attribute.KeyValue {
	server := url.URL{Host: l.host}
	attrs := append(make([]attribute.KeyValue, 0, 5), semconv.ServerAddress(server.Hostname()))
	if port, err := strconv.Atoi(server.Port()); err == nil {
		attrs = append(attrs, semconv.ServerPort(port))
	}
	if l.scope != "" {
		attrs = append(attrs, scopeKey.String(l.scope))
	}
	return attrs
}

// labeler gives out a bounded number of labels. None is ever taken back, as a
// backend goes on storing every series that it has seen.
type labeler struct {
	mu            sync.Mutex
	hosts, scopes labelSet
}

func newLabeler() *labeler { return &labeler{hosts: labelSet{}, scopes: labelSet{}} }

func (l *labeler) host(host string) label {
	wanted := label{host: strings.ToLower(host)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !exportable(host) || !l.hosts.admit(wanted) {
		return label{host: other}
	}
	return wanted
}

func (l *labeler) scope(host, scope string) label {
	wanted := label{l.host(host).host, scope}
	l.mu.Lock()
	defer l.mu.Unlock()
	if wanted.host == other || !exportable(scope) || !l.scopes.admit(wanted) {
		wanted.scope = other
	}
	return wanted
}

// exportable keeps out invalid UTF-8, for which OTLP rejects the whole batch.
func exportable(value string) bool {
	return value != "" && len(value) <= maxLength && utf8.ValidString(value)
}

type labelSet map[label]bool

func (s labelSet) admit(l label) bool {
	if !s[l] && len(s) < maxLabels {
		// The host is part of a URL, which must not be kept alive.
		s[label{strings.Clone(l.host), l.scope}] = true
	}
	return s[l]
}

// result describes an attempt in values that each come from a fixed set.
func result(attempt retry.Attempt) []attribute.KeyValue {
	attrs := []attribute.KeyValue{method(attempt.Method), outcomeKey.String(string(attempt.Outcome))}
	if attempt.Status < 100 || attempt.Status > 599 {
		return append(attrs, errorType(attempt.Err))
	}
	attrs = append(attrs, semconv.HTTPResponseStatusCode(attempt.Status))
	if attempt.Status >= http.StatusBadRequest {
		attrs = append(attrs, semconv.ErrorTypeKey.String(strconv.Itoa(attempt.Status)))
	}
	return attrs
}

func method(name string) attribute.KeyValue {
	switch name = cmp.Or(name, http.MethodGet); name {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodConnect, http.MethodOptions, http.MethodTrace, "QUERY":
		return semconv.HTTPRequestMethodKey.String(name)
	}
	return semconv.HTTPRequestMethodOther
}

func errorType(err error) attribute.KeyValue {
	if errors.Is(err, context.Canceled) {
		return semconv.ErrorTypeKey.String("canceled")
	}
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return semconv.ErrorTypeKey.String("timeout")
	}
	return semconv.ErrorTypeOther
}

func priority(p throttle.Priority) attribute.KeyValue {
	return priorityKey.String(p.String())
}
