package idempotency_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/evenpacetest"
	"github.com/evenpace-go/evenpace/idempotency"
)

// A job that is run twice pays once, on an API that honours keys.
func Example() {
	api := evenpacetest.Noryo(evenpacetest.Options{})
	hc := &http.Client{Transport: &idempotency.Transport{Base: api}}
	for range 2 {
		ctx := idempotency.WithKey(context.Background(), idempotency.Key("payouts-2026-12", "row-17"))
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://api.test/payments", strings.NewReader(`{"cents":1250}`))
		if err != nil {
			log.Fatal(err)
		}
		req.Header = http.Header{"Authorization": {"Bearer sandbox"}, "Content-Type": {"application/json"}}
		resp, err := hc.Do(req)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}
	fmt.Println("payments:", len(api.Ledger()))
	// Output: payments: 1
}
