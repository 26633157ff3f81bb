package evenpacetest_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/evenpacetest"
	"github.com/evenpace-go/evenpace/retry"
)

// Kard applies a write, and its reply is lost.
func Example() {
	api := evenpacetest.Kard(evenpacetest.Options{LoseEvery: 1})
	hc, err := client.Wrap(&http.Client{Transport: api}, client.Kard())
	if err != nil {
		log.Fatal(err)
	}

	resp, err := hc.Post("https://kard.test/v2/issuers/acme/transactions", "application/json", strings.NewReader(`{"amount":100}`))
	if err == nil {
		resp.Body.Close()
	}
	fmt.Println("unknown:", errors.Is(err, retry.ErrUnknown))
	for _, write := range api.Ledger() {
		fmt.Println("applied:", write.Body)
	}
	// Output:
	// unknown: true
	// applied: {"amount":100}
}
