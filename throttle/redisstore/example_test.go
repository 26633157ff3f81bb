package redisstore_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

// Every process that is given the same Redis paces as part of one client.
func Example() {
	// Stand-ins for your Redis and your API.
	server, err := miniredis.Run()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()

	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()
	hc, err := client.New(client.WithRate(50, 10), client.WithStore(redisstore.New(rdb)))
	if err != nil {
		panic(err)
	}
	resp, err := hc.Get(api.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}
