// Command noryo runs a job that stops halfway, and then runs it again from the
// start. Its keys are stable, so no row is applied twice.
package main

import (
	"context"
	"strconv"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
	"github.com/evenpace-go/evenpace/idempotency"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	api := demo.Noryo()
	defer api.Close()

	hc, err := client.New(client.Noryo())
	if err != nil {
		return err
	}
	upload := func(row int) error {
		// The same job and item give the same key, in any process.
		key := idempotency.Key("march-invoices", strconv.Itoa(row))
		return demo.Post(idempotency.WithKey(ctx, key), hc, api.URL+"/items", row)
	}

	for _, rows := range []int{10, 20} {
		if err := demo.Each(rows, 8, upload); err != nil {
			return err
		}
		api.Report()
	}
	return nil
}
