package request

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/throttle"
)

// wireBody returns an item's body as it is sent.
//
// An item holds JSON even where it leaves as a form. Its content gives it its
// id and key, and journals of format 1 know such a row by the JSON.
func (r *Recipe) wireBody(body []byte) ([]byte, error) {
	if !r.form || r.formText || len(body) == 0 {
		return body, nil
	}
	return formOf(body)
}

// Sender returns the client that sends the recipe's items through hc, which
// must come from package client.
func (r *Recipe) Sender(hc *http.Client) *http.Client {
	if !r.form {
		return hc
	}
	sender := *hc
	sender.Transport = encoder{hc.Transport.(pacer), r}
	return &sender
}

// pacer is all that a batch job asks of the client's transport.
type pacer interface {
	http.RoundTripper
	call.Paced
	States() []throttle.State
	Judge() throttle.Judge
	WaitLimit() time.Duration
}

// encoder stands above the pacer, whose retries then repeat the encoded body.
type encoder struct {
	pacer
	recipe *Recipe
}

func (e encoder) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.ContentLength == 0 {
		return e.pacer.RoundTrip(req)
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err == nil {
		body, err = e.recipe.wireBody(body)
	}
	if err != nil {
		return nil, err
	}
	encoded, err := http.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	encoded.Header, encoded.Host = req.Header, req.Host
	return e.pacer.RoundTrip(encoded)
}
