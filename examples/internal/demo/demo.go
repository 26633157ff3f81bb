// Package demo holds what the examples share: stand-in APIs on loopback, and a
// pool of workers to call them.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// APIKey is accepted by every stand-in.
const APIKey = "example-key"

// KardPath is a route that counts against one Kard issuer.
const KardPath = "/v2/issuers/acme/transactions"

var network = testserver.Options{Latency: 40 * time.Millisecond}

// API is a rate-limited server on loopback.
type API struct {
	*testserver.Server
	URL   string
	Close func()
}

func serve(api *testserver.Server) API {
	server := httptest.NewServer(api)
	return API{api, server.URL, server.Close}
}

// Kard starts a server that enforces Kard's published ramp.
func Kard() API { return serve(testserver.NewKard(testserver.KardLimits{}, network)) }

// Noryo starts a server that enforces Noryo's sandbox limits and honours keys.
func Noryo() API { return serve(testserver.NewNoryo(testserver.NoryoSandbox, network)) }

// Limited starts a server with a token bucket that no header announces.
func Limited(perSecond float64, burst int) API {
	return serve(testserver.NewSilent(testserver.Bucket{Capacity: burst, PerSecond: perSecond}, network))
}

// LanguageModel starts a server in the style of OpenAI's chat completions.
func LanguageModel(tokensAMinute int) API {
	return serve(testserver.NewChatCompletions(testserver.Models{Each: testserver.Model{Requests: 5000, Tokens: tokensAMinute}}, network))
}

// Report prints what the server has seen.
func (a API) Report() {
	stats := a.Stats()
	fmt.Printf("the server saw %d requests: %d refused, %d applied, %d replayed\n",
		stats.Requests, stats.Refused, stats.Applied, stats.Replayed)
}

// Main runs an example, and exits if it fails.
func Main(run func(context.Context) error) {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// Each calls do for rows 0 to rows-1 from a pool of workers, and joins the errors.
func Each(rows, workers int, do func(row int) error) error {
	errs, queue := make([]error, rows), make(chan int)
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for row := range queue {
				errs[row] = do(row)
			}
		})
	}
	for row := range rows {
		queue <- row
	}
	close(queue)
	pool.Wait()
	return errors.Join(errs...)
}

// Post sends one row as JSON.
func Post(ctx context.Context, hc *http.Client, url string, row int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"row":%d}`, row)))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+APIKey)
	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := client.ResponseError(resp); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
