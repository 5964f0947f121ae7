package reactor_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkDatagrams echoes bursts of 1,200-byte datagrams between two sockets of one loop.
// It reports the datagrams sent and received in a second of the process's CPU time.
func BenchmarkDatagrams(b *testing.B) {
	for _, burst := range []struct {
		name   string
		length int
	}{{"single", 1}, {"burst=8", 8}, {"burst=64", 64}} {
		b.Run(burst.name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) { echoBursts(b, g, burst.length) })
		})
	}
}

func echoBursts(b *testing.B, g *reactor.Group, burst int) {
	const trips = 1024 // In an iteration.
	ln, err := g.ListenPacket("udp", "127.0.0.1:0", reactor.PacketHandlerFunc(func(c *reactor.PacketConn, p reactor.Packet) {
		_ = c.WriteTo(p.Data, p.From)
	}), reactor.PacketConfig{})
	require.NoError(b, err)

	payload, answers, done := make([]byte, 1200), 0, make(chan struct{}, 1)
	sendBurst := func(c *reactor.PacketConn) {
		for range burst {
			_, _ = c.Write(payload) // A loss shows as a timeout.
		}
	}
	client := looptest.Value(b, g.Next().DialPacket(b.Context(), "udp", ln.Addr().String(),
		reactor.PacketHandlerFunc(func(c *reactor.PacketConn, _ reactor.Packet) {
			answers++
			if answers%trips == 0 {
				done <- struct{}{}
			} else if answers%burst == 0 {
				sendBurst(c)
			}
		}), reactor.PacketConfig{}))

	before := processCPU(b)
	for b.Loop() {
		require.NoError(b, client.Do(sendBurst))
		testkit.Receive(b, done)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(2*trips*b.N)/(processCPU(b)-before).Seconds(), "datagrams/cpu-s")
}

func processCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
