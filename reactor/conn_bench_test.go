package reactor_test

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func dialForBench(b *testing.B, g *reactor.Group, h reactor.Handler) net.Conn {
	ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
	require.NoError(b, err)
	return conntest.Dial(b, ln.Addr())
}

// BenchmarkGather sends messages that the handler uses only once they are whole. Ten
// times the size should take about ten times as long (C3).
func BenchmarkGather(b *testing.B) {
	for _, size := range []int{1 << 20, 10 << 20} {
		b.Run(fmt.Sprintf("%dMiB", size>>20), func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				peer := dialForBench(b, g, reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
					if len(in) < size {
						c.Need(size)
						return 0
					}
					_, _ = c.Write(in[:1])
					return size
				}))
				message := conntest.Noise(0, size)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					_, err := peer.Write(message)
					require.NoError(b, errors.Join(err, conntest.Verify(peer, message[:1])))
				}
			})
		})
	}
}

// BenchmarkBulkEcho has 16 clients echo 8 MiB each, at once.
func BenchmarkBulkEcho(b *testing.B) {
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		peers, data := make([]net.Conn, 16), conntest.Noise(0, 8<<20)
		for i := range peers {
			peers[i] = dialForBench(b, g, conntest.Echo)
		}
		b.SetBytes(int64(len(peers) * len(data)))
		for b.Loop() {
			together(b, len(peers), func(i int) error { return echoInPieces(peers[i], data, i) })
		}
	})
}
