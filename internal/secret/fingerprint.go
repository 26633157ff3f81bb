package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// Fingerprint is a hash of the headers that identify a caller, or empty. It
// names scopes in a store, so it must stay the same from release to release.
func Fingerprint(req *http.Request) string {
	var secrets []string
	for name, values := range req.Header {
		if len(values) > 0 && Identifies(name) {
			secrets = append(secrets, values[0])
		}
	}
	if secrets == nil {
		return ""
	}
	slices.Sort(secrets)
	return Hash(strings.Join(secrets, "\n"))
}

// Hash stands for a secret in memory, in hooks and in a store.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
