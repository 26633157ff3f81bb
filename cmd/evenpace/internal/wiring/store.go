package wiring

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/throttle"
)

func dialRedis(address string) (*redis.Client, error) {
	address, err := environ.Expand(address)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		// Its message would quote the password.
		return nil, errors.New("not a valid URL of the form redis://user:password@host:port/db")
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClient(options), nil
}

// reportStore speaks for Redis, whose own logger would write over the progress bar.
func reportStore(notices io.Writer) client.Option {
	silenceRedis.Do(logging.Disable)
	return client.WithHooks(client.Hooks{OnStoreChange: func(change throttle.StoreChange) {
		if now := time.Now().Format(time.TimeOnly); change.Err != nil {
			fmt.Fprintf(notices, "\n%s Redis is unavailable, so this process goes on at a share of the limit: %v\n", now, change.Err)
		} else {
			fmt.Fprintf(notices, "\n%s Redis is back, and the limit is shared again.\n", now)
		}
	}})
}

var silenceRedis sync.Once
