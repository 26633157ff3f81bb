// Command oauth2 puts the client under golang.org/x/oauth2. The limit follows
// the issuer in the path, so a new token does not restart the ramp.
package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	api, auth := demo.Kard(), httptest.NewServer(http.HandlerFunc(issueToken))
	defer api.Close()
	defer auth.Close()

	paced, err := client.New(client.Kard())
	if err != nil {
		return err
	}
	credentials := clientcredentials.Config{ClientID: "example", ClientSecret: "example", TokenURL: auth.URL}
	// oauth2 sends both its token requests and ours through the client in the context.
	hc := credentials.Client(context.WithValue(ctx, oauth2.HTTPClient, paced))

	defer api.Report()
	return demo.Each(40, 16, func(row int) error { return demo.Post(ctx, hc, api.URL+demo.KardPath, row) })
}

func issueToken(w http.ResponseWriter, _ *http.Request) {
	fmt.Println("issued a token")
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"access_token":"example-token","token_type":"Bearer","expires_in":3600}`)
}
