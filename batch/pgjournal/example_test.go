package pgjournal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/batch/pgjournal"
	"github.com/evenpace-go/evenpace/client"
)

// Any number of machines may run this at once, and each payment is sent by one of them.
func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	hc, err := client.New()
	if err != nil {
		log.Fatal(err)
	}
	job, err := batch.Open(hc, batch.Config{URL: "https://api.example.com/payments", Store: pgjournal.New(pool, "night-2026-12-29")})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()

	payments := func(yield func(batch.Item, error) bool) {
		yield(batch.Item{ID: "pay-1", Body: []byte(`{"cents":1250}`)}, nil)
	}
	for result, err := range job.Run(ctx, payments) {
		fmt.Println(result.ID, result.Outcome, err)
	}
}
