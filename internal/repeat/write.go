package repeat

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/call"
)

// Write is equal for a write and its repeats. It holds nothing of the request but its key.
type Write struct {
	// Digest covers the method, the URL, the body, and the headers that last
	// from one attempt to the next, among them the credentials.
	Digest [sha256.Size]byte
	// Key is the idempotency key that the caller chose, if any. Another key makes another write.
	Key string
}

// Identify names a POST or PATCH, whose body it reads through GetBody. tenant
// is whatever else tells callers apart. It returns false for any other method,
// a body that cannot be read, and a request that changes nothing.
func Identify(req *http.Request, keyHeader, tenant string) (Write, bool) {
	if !call.NeedsKey(req.Method) {
		return Write{}, false
	}
	body := io.ReadCloser(http.NoBody)
	if call.HasBody(req) {
		var err error
		if req.GetBody == nil {
			return Write{}, false
		} else if body, err = req.GetBody(); err != nil {
			return Write{}, false
		}
		defer body.Close()
	}
	start, err := io.ReadAll(io.LimitReader(body, longestQuery))
	if err != nil || asksForToken(req, start) || isGraphQLQuery(start) {
		return Write{}, false
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q %q %q\n", tenant, req.Method, req.URL, cmp.Or(req.Host, req.URL.Host), lastingHeaders(req.Header, keyHeader))
	if err := copyContent(digest, io.MultiReader(bytes.NewReader(start), body), call.HeaderValue(req.Header, "Content-Type"), deepestParts); err != nil {
		return Write{}, false
	}
	return Write{Digest: [sha256.Size]byte(digest.Sum(nil)), Key: call.HeaderValue(req.Header, keyHeader)}, true
}

// Target names all the writes to req's URL. It tells, before a body has been read, whether that may be a repeat's.
func Target(req *http.Request) Write {
	return Write{Digest: sha256.Sum256([]byte(req.URL.String()))}
}

// deepestParts covers OData's changesets, which are multipart bodies inside one.
const deepestParts = 2

// copyContent writes what a body says. A multipart body that is built again for
// each attempt has a new boundary, and a form often its fields in a new order.
func copyContent(to io.Writer, body io.Reader, contentType string, depth int) error {
	kind, params, _ := mime.ParseMediaType(contentType)
	if !strings.HasPrefix(kind, "multipart/") || depth == 0 {
		_, err := io.Copy(to, body)
		return err
	}
	var parts []string
	whole := sha256.New()
	// Only the start of a long body is kept, so the last part may be cut short.
	for reader, cutShort := multipart.NewReader(io.TeeReader(body, whole), params["boundary"]), false; !cutShort; {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a body with no boundary.
			break
		} else if err != nil {
			// It has no parts after all, so its bytes stand for it.
			_, err = io.Copy(whole, body)
			fmt.Fprintf(to, "%x", whole.Sum(nil))
			return err
		}
		content := sha256.New()
		cutShort = errors.Is(copyContent(content, part, part.Header.Get("Content-Type"), depth-1), io.ErrUnexpectedEOF)
		parts = append(parts, fmt.Sprintf("%q %x", lastingHeaders(http.Header(part.Header), ""), content.Sum(nil)))
	}
	if kind == "multipart/form-data" {
		slices.Sort(parts)
	}
	_, err := fmt.Fprintf(to, "%q", parts)
	return err
}
