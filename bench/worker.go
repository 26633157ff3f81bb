package main

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

// workOrder is the first thing that a worker reads. Row numbers follow it.
type workOrder struct {
	Provider provider
	Job      sim.Job
	// Redis is an address, or empty for a process that paces alone.
	Redis string
}

type eventKind string

const (
	workerReady eventKind = "ready"
	rowDone     eventKind = "done"
	rowFailed   eventKind = "failed"
	storeLost   eventKind = "store lost"
	storeBack   eventKind = "store back"
)

// event is what a worker tells its parent.
type event struct {
	Kind eventKind
	Row  int
}

// worker is one process of a fleet. It sends each row that it is handed.
func worker(input *json.Decoder, output *json.Encoder) error {
	var order workOrder
	if err := input.Decode(&order); err != nil {
		return err
	}
	var mu sync.Mutex
	report := func(e event) {
		mu.Lock()
		defer mu.Unlock()
		// If the parent has gone, the input ends too.
		_ = output.Encode(e)
	}
	hc, err := client.New(order.Provider.profile(), sharing(order.Redis, report))
	if err != nil {
		return err
	}
	report(event{Kind: workerReady})
	for {
		var row int
		if err := input.Decode(&row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			req, kind := order.Job.Request(row), rowFailed
			key := idempotency.Key(order.Job.Name, strconv.Itoa(row))
			if sim.Succeeds(hc, req.WithContext(idempotency.WithKey(req.Context(), key))) {
				kind = rowDone
			}
			report(event{kind, row})
		}()
	}
}

func sharing(address string, report func(event)) client.Option {
	if address == "" {
		return nil
	}
	logging.Disable()
	return client.Combine(
		client.WithStore(redisstore.New(redis.NewClient(&redis.Options{Addr: address}))),
		client.WithHooks(client.Hooks{OnStoreChange: func(change throttle.StoreChange) {
			if change.Err != nil {
				report(event{Kind: storeLost})
			} else {
				report(event{Kind: storeBack})
			}
		}}))
}
