package retry

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	amzDate = "X-Amz-Date"
	// signatureLife is how long most of AWS's services accept a signature in a header.
	signatureLife = 5 * time.Minute
	// signatureMargin allows for the way there, and for clocks that differ.
	signatureMargin = 10 * time.Second
)

// signedUntil is the last time at which a request with AWS's Signature Version 4 may leave, or zero.
func signedUntil(req *http.Request) time.Time {
	var date string
	life := signatureLife
	if values := req.Header[amzDate]; len(values) > 0 {
		date = values[0]
	} else if strings.Contains(req.URL.RawQuery, amzDate) {
		query := req.URL.Query()
		date = query.Get(amzDate)
		if seconds, err := strconv.ParseInt(query.Get("X-Amz-Expires"), 10, 32); err == nil {
			life = time.Duration(seconds) * time.Second
		}
	} else {
		return time.Time{}
	}
	signed, err := time.Parse("20060102T150405Z", date)
	if err != nil {
		return time.Time{}
	}
	return signed.Add(life - min(signatureMargin, life/2))
}
