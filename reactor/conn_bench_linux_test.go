package reactor_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkPeerThatNeverReads reports how much the process grows while a peer offers
// plain echo 512 MiB, and how much of that it gets rid of (C9).
func BenchmarkPeerThatNeverReads(b *testing.B) {
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		piece, growth, taken := make([]byte, 1<<20), 0, 0
		for b.Loop() {
			debug.FreeOSMemory()
			before, peer := residentBytes(b), dialForBench(b, g, conntest.Echo)
			var err error
			for taken = 0; taken < 512<<20 && err == nil; {
				require.NoError(b, peer.SetWriteDeadline(time.Now().Add(250*time.Millisecond)))
				var n int
				n, err = peer.Write(piece)
				taken += n
			}
			growth = max(growth, residentBytes(b)-before)
			require.NoError(b, peer.Close())
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(growth)/(1<<20), "grown-MiB")
		b.ReportMetric(float64(taken)/(1<<20), "taken-MiB")
	})
}

func residentBytes(b *testing.B) int {
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(b, err)
	var total, resident int
	_, err = fmt.Sscan(string(statm), &total, &resident)
	require.NoError(b, err)
	return resident * os.Getpagesize()
}
