package client_test

import (
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"strings"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/evenpacetest"
	"github.com/evenpace-go/evenpace/retry"
)

func Example() {
	api := httptest.NewServer(evenpacetest.Kard(evenpacetest.Options{}))
	defer api.Close()

	hc, err := client.New(client.Kard())
	if err != nil {
		log.Fatal(err)
	}
	resp, err := hc.Post(api.URL+"/v2/issuers/acme/users", "application/json", strings.NewReader("not JSON"))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(client.ResponseError(resp))
	// Output: status 400: Bad Request: The request body is not valid
}

func Example_unknownResult() {
	api := httptest.NewServer(evenpacetest.Bucket(100, 100, evenpacetest.Options{LoseEvery: 1}))
	defer api.Close()

	hc, err := client.New()
	if err != nil {
		log.Fatal(err)
	}
	resp, err := hc.Post(api.URL, "application/json", strings.NewReader(`{"amount":100}`))
	switch {
	case errors.Is(err, retry.ErrNotSent):
		fmt.Println("safe to send again")
	case errors.Is(err, retry.ErrUnknown):
		fmt.Println("check before sending again")
	case err == nil:
		resp.Body.Close()
	}
	// Output: check before sending again
}
