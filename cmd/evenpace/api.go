package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

// profile is a provider that the command knows by name.
type profile struct {
	option  client.Option
	imitate func(testserver.Options) *testserver.Server
}

func profileNamed(name string) (profile, error) {
	switch strings.ToLower(name) {
	case "kard":
		return profile{client.Kard(), func(o testserver.Options) *testserver.Server {
			return testserver.NewKard(testserver.KardLimits{}, o)
		}}, nil
	case "noryo":
		return profile{client.Noryo(), func(o testserver.Options) *testserver.Server {
			return testserver.NewNoryo(testserver.NoryoSandbox, o)
		}}, nil
	}
	return profile{}, fmt.Errorf("--profile must be kard or noryo, not %q", name)
}

// api is the client that the flags describe.
type api struct {
	client  *http.Client
	paced   call.Paced
	monitor client.Monitor
	base    *http.Transport
	redis   *redis.Client
}

func newAPI(f *runFlags, recipe *recipe, notices io.Writer) (_ *api, err error) {
	a := &api{base: http.DefaultTransport.(*http.Transport).Clone()}
	a.base.MaxIdleConns, a.base.MaxIdleConnsPerHost = f.concurrency, f.concurrency
	options, err := pacing(f)
	if err != nil {
		return nil, err
	}
	base, err := withCredentials(a.base, f, recipe)
	if err != nil {
		return nil, err
	}
	if f.given("redis") {
		if a.redis, err = dialRedis(f.redis); err != nil {
			return nil, fmt.Errorf("--redis: %w", err)
		}
		options = append(options, client.WithStore(redisstore.New(a.redis)), reportStore(notices))
	}
	if a.client, err = client.Wrap(&http.Client{Transport: base}, append(options, client.WithMonitor(&a.monitor))...); err != nil {
		a.close()
		return nil, err
	}
	a.paced = a.client.Transport.(call.Paced)
	return a, nil
}

func pacing(f *runFlags) ([]client.Option, error) {
	options := []client.Option{client.WithAttemptTimeout(f.attemptTimeout)}
	if f.given("profile") {
		chosen, err := profileNamed(f.profile)
		if err != nil {
			return nil, err
		}
		options = append(options, chosen.option)
	}
	if f.rate > 0 {
		options = append(options, client.WithRate(f.rate, 1))
	}
	if f.maxRate > 0 {
		options = append(options, client.WithMaxRate(f.maxRate))
	}
	if f.keysHonored {
		options = append(options, client.WithKeysHonored())
	}
	if f.keyHeader != "" {
		options = append(options, client.WithKeyHeader(f.keyHeader))
	}
	return options, nil
}

func dialRedis(address string) (*redis.Client, error) {
	address, err := expandPlain(address)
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

func (a *api) refused() int64 { return a.monitor.Snapshot().Refused }

func (a *api) close() {
	a.base.CloseIdleConnections()
	if a.redis != nil {
		_ = a.redis.Close()
	}
}
