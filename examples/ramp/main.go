// Command ramp follows the ramp that Cloud Tasks publishes: 500 requests a
// second at first, and 50% more every five minutes.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
	"github.com/evenpace-go/evenpace/throttle"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	api := demo.Limited(500, 100)
	defer api.Close()

	// The rule gives no rate of fall, so Fall is a choice: 500 a second for each idle period.
	ramp := throttle.Ramp{Floor: 500, Growth: 0.5, Period: 5 * time.Minute, Fall: 500}
	hc, err := client.New(client.WithRamp(ramp))
	if err != nil {
		return err
	}
	if err := demo.Each(300, 64, func(row int) error { return demo.Post(ctx, hc, api.URL+"/tasks", row) }); err != nil {
		return err
	}
	api.Report()

	// The pacer alone can say what the ramp would make of a long job.
	pacer, err := throttle.New(nil, throttle.Config{Ramp: ramp})
	if err != nil {
		return err
	}
	fmt.Printf("a million calls would take %.0f minutes\n", pacer.Forecast(1_000_000).Minutes())
	return nil
}
