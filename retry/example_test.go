package retry_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/evenpacetest"
	"github.com/evenpace-go/evenpace/retry"
)

// A write whose reply is lost is applied once, though its caller tries three times.
func Example() {
	api := evenpacetest.Bucket(100, 100, evenpacetest.Options{LoseEvery: 1})
	transport, err := retry.New(api, retry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: transport}
	for range 3 {
		resp, err := hc.Post("http://api.test/payments", "application/json", strings.NewReader(`{"cents":1250}`))
		if err == nil {
			resp.Body.Close()
		}
		fmt.Println("unknown:", errors.Is(err, retry.ErrUnknown), "applied:", len(api.Ledger()))
	}
	// Output:
	// unknown: true applied: 1
	// unknown: true applied: 1
	// unknown: true applied: 1
}

// A queue worker snoozes a job that cannot have its turn before its deadline.
func ExampleAfter() {
	paced, err := client.NewTransport(evenpacetest.Bucket(100, 100, evenpacetest.Options{}), client.WithRate(1.0/3600, 1))
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: paced, Timeout: time.Minute}
	for range 2 {
		resp, err := hc.Get("http://api.test/report")
		if err == nil {
			resp.Body.Close()
			fmt.Println("done")
		} else if wait, ok := retry.After(err); ok {
			fmt.Println("snooze for", wait.Round(time.Hour))
		}
	}
	// Output:
	// done
	// snooze for 1h0m0s
}
