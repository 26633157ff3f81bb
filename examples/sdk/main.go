// Command sdk puts the client under a vendor's SDK. Any SDK that takes an
// *http.Client will do; the one here is a stand-in.
package main

import (
	"context"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	api := demo.Kard()
	defer api.Close()

	hc, err := client.New(client.Kard())
	if err != nil {
		return err
	}
	// The SDK's own retries can stay on: the client stops the repeat of a write that may have been applied.
	sdk := vendorSDK{BaseURL: api.URL, HTTPClient: hc, MaxAttempts: 2}

	defer api.Report()
	return demo.Each(30, 16, func(row int) error { return sdk.CreateTransaction(ctx, row) })
}
