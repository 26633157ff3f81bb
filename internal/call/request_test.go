package call

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAFailureBeforeAConnectionProvesThatNothingLeft(t *testing.T) {
	for err, want := range map[error]bool{
		&net.OpError{Op: "dial"}:         true,
		&net.OpError{Op: "proxyconnect"}: true,
		&net.DNSError{}:                  true,
		&net.OpError{Op: "write"}:        false,
		&net.OpError{Op: "read"}:         false,
		io.EOF:                           false,
	} {
		require.Equal(t, want, FailedToConnect(fmt.Errorf("wrapped: %w", err)), "%#v", err)
	}
}

func TestAWrappedTransportIsNotTrustedToTrace(t *testing.T) {
	require.True(t, Traces(&http.Transport{}))
	require.False(t, Traces(struct{ http.RoundTripper }{&http.Transport{}}))
	require.False(t, Traces(nil))
}

func TestWhichMethodsAreReadsAndWhichGetAKey(t *testing.T) {
	for method, want := range map[string]struct{ read, keyed bool }{
		"": {read: true}, "GET": {read: true}, "HEAD": {read: true},
		"POST": {keyed: true}, "PATCH": {keyed: true},
		"PUT": {}, "DELETE": {}, "PURGE": {},
	} {
		require.Equal(t, want.read, IsRead(method), method)
		require.Equal(t, want.keyed, NeedsKey(method), method)
	}
}

func TestACallersKeyIsFoundInAnyLetterCase(t *testing.T) {
	require.Equal(t, "k", HeaderValue(http.Header{"Idempotency-Key": {""}, "idempotency-key": {"k"}}, "Idempotency-Key"))
}
