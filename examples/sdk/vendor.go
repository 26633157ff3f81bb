package main

import (
	"context"
	"net/http"

	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

// vendorSDK stands in for a generated SDK, with a retry loop of its own.
type vendorSDK struct {
	BaseURL     string
	HTTPClient  *http.Client
	MaxAttempts int
}

func (s vendorSDK) CreateTransaction(ctx context.Context, row int) error {
	for attempt := 1; ; attempt++ {
		err := demo.Post(ctx, s.HTTPClient, s.BaseURL+demo.KardPath, row)
		if err == nil || attempt >= s.MaxAttempts {
			return err
		}
	}
}
