package batch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
)

func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	hc, err := client.New()
	if err != nil {
		log.Fatal(err)
	}
	job, err := batch.Open(hc, batch.Config{URL: api.URL + "/payments", Journal: filepath.Join(dir, "payments.journal")})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()

	payments := func(yield func(batch.Item, error) bool) {
		yield(batch.Item{ID: "pay-1", Body: []byte(`{"cents":1250}`)}, nil)
	}
	for range 2 {
		for result, err := range job.Run(context.Background(), payments) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(result.ID, result.Outcome, "sent in this run:", result.SentThisRun)
		}
	}
	// Output:
	// pay-1 done sent in this run: true
	// pay-1 done sent in this run: false
}

func ExampleKardPack() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusMultiStatus)
		fmt.Fprint(w, `{"errors":[{"id":"tx-2","detail":"no such user"}]}`)
	}))
	defer api.Close()

	hc, err := client.New(client.Kard())
	if err != nil {
		log.Fatal(err)
	}
	job, err := batch.Open(hc, batch.Config{URL: api.URL + "/v2/issuers/1/transactions", Pack: batch.KardPack(500)})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()

	transactions := func(yield func(batch.Item, error) bool) {
		for _, id := range []string{"tx-1", "tx-2", "tx-3"} {
			if !yield(batch.Item{ID: id, Body: fmt.Appendf(nil, `{"type":"transaction","id":%q}`, id)}, nil) {
				return
			}
		}
	}
	for result, err := range job.Run(context.Background(), transactions) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %s %q\n", result.ID, result.Outcome, result.Message())
	}
	// Output:
	// tx-1 done ""
	// tx-2 rejected "no such user"
	// tx-3 done ""
}
