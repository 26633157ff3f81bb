package journal

import (
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkRows makes both of a row's durable writes. One row at a time is the
// cost of the disk's syncs; more share them.
func BenchmarkRows(b *testing.B) {
	for _, inProgress := range []int{1, 16, 256} {
		b.Run(fmt.Sprint(inProgress, "-in-progress"), func(b *testing.B) {
			j, err := openFile(filepath.Join(b.TempDir(), "journal"), Options{})
			require.NoError(b, err)
			defer j.Close()
			require.NoError(b, j.begin(Job{}))
			var next atomic.Uint64
			var rows sync.WaitGroup
			b.ResetTimer()
			for range inProgress {
				rows.Go(func() {
					for n := next.Add(1); n <= uint64(b.N); n = next.Add(1) {
						record := Record{
							ID: fmt.Sprint("pay-", n), Outcome: Unknown, Attempts: 1,
							Key: "31bcba37-a7e4-5ad2-a15e-dd9331bd1cdc", Doubted: time.Now(),
						}
						assert.NoError(b, j.Intend(math.MaxInt64, &record))
						record.Outcome, record.Doubted, record.Status, record.Body = Done, time.Time{}, 200, make([]byte, 200)
						assert.NoError(b, j.Settle(&record))
					}
				})
			}
			rows.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
