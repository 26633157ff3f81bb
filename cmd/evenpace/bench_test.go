package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkMillionRows runs the whole command, with its durable journal, over
// loopback HTTP. The heap is the whole process's, garbage and server included.
func BenchmarkMillionRows(b *testing.B) {
	for b.Loop() {
		small, smallHeap := timeJob(b, 100_000)
		large, largeHeap := timeJob(b, 1_000_000)
		b.ReportMetric(small.Seconds(), "s/100k")
		b.ReportMetric(large.Seconds(), "s/1M")
		b.ReportMetric(float64(large)/float64(small), "time-ratio")
		b.ReportMetric(float64(smallHeap)/1e6, "heap-MB/100k")
		b.ReportMetric(float64(largeHeap)/1e6, "heap-MB/1M")
		b.ReportMetric(1e6/large.Seconds(), "rows/s")
		assert.Less(b, largeHeap, uint64(100e6))
		assert.LessOrEqual(b, float64(large)/float64(small), 12.0)
	}
}

func timeJob(b *testing.B, rows int) (elapsed time.Duration, peakHeap uint64) {
	var applied atomic.Int64
	s := newSite(b, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id":%d}`, applied.Add(1))
	}))
	file, err := os.Create(s.in)
	require.NoError(b, err)
	buffered := bufio.NewWriter(file)
	fmt.Fprintln(buffered, "reference,account,amount_cents,currency,memo")
	for i := range rows {
		fmt.Fprintf(buffered, "pay-%d,%08d,%d,EUR,Cashback for March\n", i, i*7%1e8, 100+i%25000)
	}
	require.NoError(b, buffered.Flush())
	require.NoError(b, file.Close())

	runtime.GC()
	stop, peak := make(chan struct{}), make(chan uint64, 1)
	go func() { peak <- watchHeap(stop) }()
	started := time.Now()
	s.run(exitDone, "--id", "reference", "--rate", "1e6")
	elapsed = time.Since(started)
	close(stop)
	require.EqualValues(b, rows, applied.Load())
	return elapsed, <-peak
}

func watchHeap(stop <-chan struct{}) (peak uint64) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-stop:
			return peak
		case <-ticks:
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	}
}
