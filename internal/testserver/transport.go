package testserver

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"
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
	if _, ours := d.Handler.(*Server); !ours {
		inbound.Header = canonical(req.Header)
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
	var w recorder
	d.Handler.ServeHTTP(&w, &inbound)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return w.result(req), nil
}

// recorder is a ResponseWriter that costs a fraction of httptest's.
type recorder struct {
	response http.Response
	written  []byte
	reader   bufferedBody
}

type bufferedBody struct{ bytes.Reader }

func (*bufferedBody) Close() error { return nil }

func (w *recorder) Header() http.Header {
	if w.response.Header == nil {
		w.response.Header = http.Header{}
	}
	return w.response.Header
}

func (w *recorder) WriteHeader(status int) {
	w.response.StatusCode = cmp.Or(w.response.StatusCode, status)
}

func (w *recorder) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	w.written = append(w.written, p...)
	return len(p), nil
}

func (w *recorder) WriteString(s string) (int, error) {
	w.WriteHeader(http.StatusOK)
	w.written = append(w.written, s...)
	return len(s), nil
}

// Flush does nothing: the caller gets the response when the handler returns.
func (w *recorder) Flush() {}

func (w *recorder) result(req *http.Request) *http.Response {
	w.WriteHeader(http.StatusOK)
	resp := &w.response
	resp.Proto, resp.ProtoMajor, resp.ProtoMinor = "HTTP/1.1", 1, 1
	resp.Header, resp.Request, resp.ContentLength, resp.Status = w.Header(), req, -1, "200 OK"
	if resp.StatusCode != http.StatusOK {
		resp.Status = strconv.Itoa(resp.StatusCode) + " " + http.StatusText(resp.StatusCode)
	}
	if resp.Body == nil {
		w.reader.Reset(w.written)
		resp.Body = &w.reader
	}
	return resp
}

// canonical spells the names as a server would see them.
func canonical(header http.Header) http.Header {
	spelt := make(http.Header, len(header))
	for name, values := range header {
		spelt[http.CanonicalHeaderKey(name)] = values
	}
	return spelt
}
