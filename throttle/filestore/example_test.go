package filestore_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle/filestore"
)

// Every process that is given the same folder paces as part of one client.
func Example() {
	// Stand-ins for your folder and your API.
	dir, err := os.MkdirTemp("", "limits")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()

	store, err := filestore.New(dir)
	if err != nil {
		panic(err)
	}
	hc, err := client.New(client.WithRate(50, 10), client.WithStore(store))
	if err != nil {
		panic(err)
	}
	// The last visit gives back what this process has not used.
	defer func() { _ = client.Shutdown(context.Background(), hc) }()

	resp, err := hc.Get(api.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}
