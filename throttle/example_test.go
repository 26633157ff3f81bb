package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

// The pacer alone, with no retries and no idempotency keys.
func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()

	// Two calls at once, and then one a minute.
	pacer, err := throttle.New(nil, throttle.Config{Rate: 1.0 / 60, Burst: 2})
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: pacer, Timeout: 30 * time.Second}
	for range 3 {
		resp, err := hc.Get(api.URL)
		if errors.Is(err, context.DeadlineExceeded) {
			fmt.Println("failed at once, since its turn is a minute away")
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(resp.Status)
		_ = resp.Body.Close()
	}
	// Output:
	// 200 OK
	// 200 OK
	// failed at once, since its turn is a minute away
}

func ExampleTransport_Forecast() {
	pacer, err := throttle.New(nil, throttle.Config{Ramp: throttle.KardRamp()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pacer.Forecast(20_000).Round(10 * time.Second))
	// Output: 50s
}

func ExampleState_Summary() {
	state := throttle.State{HeldBy: "quota", Limit: 5, Others: 0.8, Queued: 99, QueueTime: 99 * time.Second}
	fmt.Println(state.Summary())
	state = throttle.State{HeldBy: "learned limit", Limit: 0.5, Queued: 1}
	fmt.Println(state.Summary())
	// Output:
	// quota, 5 a second, 80% spent by others; 99 queued for 1m39s
	// learned limit, 30 a minute; 1 queued
}
