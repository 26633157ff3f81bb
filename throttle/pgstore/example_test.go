package pgstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle/pgstore"
)

// Every process that is given the same database paces as part of one client.
func Example() {
	pool, err := pgxpool.New(context.Background(), "postgres://localhost/jobs")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	hc, err := client.New(client.Kard(), client.WithStore(pgstore.New(pool)))
	fmt.Println(hc != nil, err)
	// Output: true <nil>
}
