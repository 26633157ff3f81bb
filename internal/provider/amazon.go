package provider

import (
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Amazon's Selling Partner API keeps a token bucket for each operation. It
// states the rate a second, and neither the size nor the balance.
var amazon = provider{marks: []string{amazonRate}, read: readAmazon}

const amazonRate = "X-Amzn-Ratelimit-Limit"

func readAmazon(header http.Header, _ time.Time) []limit.Reading {
	// Its slowest operations allow a few calls an hour.
	if rate, _ := dialect.Number(first(header, amazonRate)); rate >= 1.0/day {
		return []limit.Reading{{Name: "amazon", PerEndpoint: true, PolicyOnly: true, Refills: true, Rate: rate}}
	}
	return nil
}
