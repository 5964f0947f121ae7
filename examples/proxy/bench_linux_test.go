package main

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkPeersThatNeverRead reports how far the proxy's resident memory grows
// while the client and the upstream each offer it 512 MiB and read nothing:
//
//	go test ./examples/proxy -run '^$' -bench NeverRead -benchtime 1x
func BenchmarkPeersThatNeverRead(b *testing.B) {
	const mib = 1 << 20
	for _, backend := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		b.Run(backend.String(), func(b *testing.B) {
			backends.Require(b, backend)
			var growth, taken int
			for b.Loop() {
				upstream := servetest.Listen(b)
				server := servetest.Start(b, backend, "-upstream", upstream.Addr().String())
				before, _ := server.Memory(b)
				taken = offer(b, servetest.Dial(b, server.Addr), 512*mib) + offer(b, servetest.Accept(b, upstream), 512*mib)
				_, peak := server.Memory(b)
				growth = max(growth, peak-before)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(growth)/mib, "MiB-grown")
			b.ReportMetric(float64(taken)/mib, "MiB-sent")
		})
	}
}

// offer sends up to size bytes, until a write has had to wait for half a second.
func offer(b *testing.B, peer servetest.Peer, size int) (sent int) {
	for chunk := make([]byte, 64<<10); sent < size; {
		require.NoError(b, peer.SetWriteDeadline(time.Now().Add(time.Second/2)))
		n, err := peer.Write(chunk)
		if sent += n; errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		require.NoError(b, err)
	}
	return sent
}
