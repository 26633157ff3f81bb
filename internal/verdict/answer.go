package verdict

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/provider"
)

// MaxAnswer is the most of a body that is judged. It holds a bulk write's errors for 500 items, at 16 KiB each.
const MaxAnswer = 8 << 20

// CutShort is the flaw of an answer whose connection or compression broke off.
const CutShort = "the answer was cut short"

// Answer is a response, read.
type Answer struct {
	Status int
	Header http.Header
	// Body has any compression undone, and no byte-order mark.
	Body []byte
	// Flaw says why Body is not all that the server meant to send. Long says that the bound is why.
	Flaw string
	Long bool
	// Verdict is the one that the transport gave.
	Verdict Verdict
	Request

	// start says that the rest of the body was left to the caller, so that its absence proves nothing.
	start bool
	// unframed says that only the connection's end marks the body's, so that a cut draws no error.
	unframed bool
}

// Request is what bears on the meaning of its answer.
type Request struct {
	// Read says that it changes nothing.
	Read bool
	// Form says that its body is not JSON, so that a page may be the proper answer.
	Form    bool
	GraphQL bool
	// Packed says that it carries a list of items, each with a fate of its own.
	Packed bool
}

// RequestOf describes the request that drew resp or, after redirects, the one that began them.
func RequestOf(resp *http.Response) Request {
	req := resp.Request
	if req == nil || req.URL == nil {
		return Request{Read: true}
	}
	for req.Response != nil && req.Response.Request != nil {
		req = req.Response.Request
	}
	mediaType := mediaTypeOf(req.Header)
	return Request{
		Read: IsRead(req.Method), GraphQL: provider.IsGraphQL(req, resp.Header),
		Form: mediaType != "" && !strings.Contains(mediaType, "json"),
	}
}

// Read makes an answer of up to bound bytes, from a response whose body is sent.
// take returns up to limit bytes of what it is given, and may read on past them.
func Read(resp *http.Response, sent io.Reader, bound int, take func(decoded io.Reader, limit int) ([]byte, error)) Answer {
	a := Answer{Status: resp.StatusCode, Header: resp.Header}
	a.unframed = resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0 && !resp.Uncompressed &&
		(resp.Request == nil || resp.Request.Method != http.MethodHead)
	decoded, err := decode(encodingOf(resp.Header), sent)
	if err == nil {
		a.Body, err = take(decoded, bound+1)
	}
	if err != nil {
		a.Flaw = CutShort
	} else if len(a.Body) > bound {
		a.Body, a.Long, a.Flaw = a.Body[:bound], true, fmt.Sprintf("the answer is over %d MiB", bound>>20)
	}
	a.Body = bytes.TrimPrefix(a.Body, []byte("\uFEFF"))
	return a
}

// decoders undo the compression that a caller has asked for itself. net/http undoes its own.
var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"gzip":    func(sent io.Reader) (io.ReadCloser, error) { return gzip.NewReader(sent) },
	"deflate": zlib.NewReader,
}

func decode(encoding string, sent io.Reader) (io.Reader, error) {
	if decoders[encoding] == nil {
		return sent, nil
	}
	buffered := bufio.NewReader(sent)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return buffered, nil
	}
	return decoders[encoding](buffered)
}

func readUpTo(source io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(source, int64(limit)))
}

func encodingOf(header http.Header) string {
	if encoding := strings.ToLower(header.Get("Content-Encoding")); encoding != "identity" {
		return strings.TrimPrefix(encoding, "x-")
	}
	return ""
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// MayDeny says whether a success is worth a glimpse: it is JSON or HTML, or may be, and is no stream.
func MayDeny(resp *http.Response) bool {
	mediaType := mediaTypeOf(resp.Header)
	return !isStream(resp.Header) && (mediaType == "" || strings.Contains(mediaType, "json") || strings.Contains(mediaType, "html") ||
		// Many servers label JSON so, when nobody has told them what it is.
		mediaType == "text/plain" && resp.ContentLength > 0)
}

// Wait is the longest that the answer, or an element of it, asks for in a header.
func (a *Answer) Wait() time.Duration {
	wait, _ := provider.RetryAfter(a.Header, time.Now())
	return max(wait, a.Report().Wait)
}
