// Command wrap adds pacing and retries to a client that a program already has.
package main

import (
	"context"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	api := demo.Kard()
	defer api.Close()

	// The Timeout will bound each attempt, and leave out the time spent queueing.
	existing := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: 10 * time.Second}
	hc, err := client.Wrap(existing, client.Kard())
	if err != nil {
		return err
	}

	defer api.Report()
	return demo.Each(50, 16, func(row int) error { return demo.Post(ctx, hc, api.URL+demo.KardPath, row) })
}
