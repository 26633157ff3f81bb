package client

import (
	"context"
	"errors"
	"net/http"
)

// Shutdown stops a client without leaving a write in doubt. Calls that are
// queued, and all later ones, fail with retry.ErrNotSent, and none is retried.
// It waits until the calls in flight have their responses, whose bodies stay
// readable, and then gives back to the store what this process holds there.
//
// If ctx ends first, Shutdown returns its error and cancels no call. hc's
// Transport must be this package's: if you have wrapped that in another, pass
// &http.Client{Transport: paced}.
func Shutdown(ctx context.Context, hc *http.Client) error {
	if hc != nil {
		if t, ours := hc.Transport.(*transport); ours {
			defer t.CloseIdleConnections()
			return t.pacer.Shutdown(ctx)
		}
	}
	return errors.New("client: Shutdown needs an http.Client whose Transport is from New, Wrap or NewTransport")
}
