package proxy

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheOwnerGetsAsFarAsTheQueue(t *testing.T) {
	for offset, want := range []int{http.StatusServiceUnavailable, http.StatusForbidden} {
		conn := dialFullProxy(t, func(listener net.Listener) Owner {
			owner := ownerOf(listener)
			if owner.User == nil {
				require.NotEmpty(t, owner.Token)
				t.Skip("this system cannot say who is calling")
			}
			*owner.User += offset
			return owner
		})
		fmt.Fprintf(conn, barePost, "", 0, "")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, want, resp.StatusCode)

		require.NoError(t, conn.Close())
		_, err = userOf(addressOf(conn.LocalAddr()), addressOf(conn.RemoteAddr()))
		assert.Error(t, err, "a closed socket is nobody's")
	}
}

func TestATokenLetsACallerInAndIsNotForwarded(t *testing.T) {
	setup{owner: Owner{Token: "T0KEN"}, api: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/next")
	}}.run(t, func(t *testing.T, r *rig) {
		for _, path := range []string{"/", "/pay", "/T0KENS/pay", "/pay/T0KEN"} {
			got := r.post(path, "")
			assert.Equal(t, []any{http.StatusForbidden, "not_sent"}, []any{got.status, got.outcome}, path)
		}
		assert.Equal(t, "http://127.0.0.1:8080/T0KEN/next", r.post("/T0KEN/a%2Fb", "").header.Get("Location"))
		assert.Equal(t, []string{"/a%2Fb"}, r.seen())
	})
}
