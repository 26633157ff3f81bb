package testserver

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
)

// Direct is an http.RoundTripper that calls a handler with no network between,
// which lets it run in virtual time.
type Direct struct{ Handler http.Handler }

// RoundTrip reports an aborted handler as a dropped connection.
func (d Direct) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	inbound := *req
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	inbound.Header = make(http.Header, len(req.Header))
	for name, values := range req.Header {
		inbound.Header[http.CanonicalHeaderKey(name)] = values
	}
	defer func() {
		_ = inbound.Body.Close()
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			resp, err = nil, cmp.Or(req.Context().Err(), io.ErrUnexpectedEOF)
		default:
			panic(cause)
		}
	}()
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	d.Handler.ServeHTTP(recorder, &inbound)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp = recorder.Result()
	resp.Request = req
	return resp, nil
}
