//go:build !linux

package proxy

import (
	"errors"
	"net/netip"
)

// userOf cannot tell here whose a socket is.
func userOf(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
