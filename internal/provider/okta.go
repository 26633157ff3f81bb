package provider

import (
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Okta and X keep a window for each endpoint, and do not name it.
var okta = provider{marks: []string{oktaFields.Remaining}, read: readOkta}

var oktaFields = dialect.Fields{Limit: "X-Rate-Limit-Limit", Remaining: "X-Rate-Limit-Remaining", Resets: []string{"X-Rate-Limit-Reset"}}

func readOkta(header http.Header, clock time.Time) []limit.Reading {
	readings := oktaFields.Read(header, clock)
	for i := range readings {
		readings[i].PerEndpoint = true
	}
	return readings
}
