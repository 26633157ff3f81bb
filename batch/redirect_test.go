package batch_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/batch"
)

func TestOnlyReadsFollowRedirects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := r.URL.Query().Get("to"); to != "" {
				http.Redirect(w, r, to, http.StatusFound)
			} else if r.URL.Path == "/loop" {
				http.Redirect(w, r, "/loop", http.StatusFound)
			} else if r.URL.Path == "/gone" {
				w.WriteHeader(http.StatusNotFound)
			} else {
				fmt.Fprint(w, r.URL.Host, " ", r.Header.Get("X-Api-Key") != "")
			}
		}))
		r.config.Header.Set("X-Api-Key", "another-credential")
		read := func(to string) batch.Item { return batch.Item{ID: to, Method: http.MethodGet, URL: "/?to=" + to} }
		got := r.run(read("/here"), read("https://files.test/x"), read("/gone"), read("/loop"), batch.Item{ID: "write", URL: "/?to=/here"}).byID

		assert.Equal(t, batch.Done, got["/here"].Outcome)
		assert.Equal(t, "api.test true", string(got["/here"].Body))
		assert.Equal(t, "files.test false", string(got["https://files.test/x"].Body))
		assert.Equal(t, batch.Rejected, got["/gone"].Outcome)
		assert.NotEqual(t, batch.Done, got["/loop"].Outcome)
		assert.Equal(t, batch.Unknown, got["write"].Outcome)
		assert.Equal(t, 1, got["write"].Attempts)
	})
}
