//go:build linux

package broadcast

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

const (
	subscribers = 10_000
	messageSize = 128
	loopback    = "127.0.0.1:0"
)

// The first is the one that the others are compared with.
var serverNames = []string{"net", "net-batching", "io_uring", "epoll"}

// pair is a server with its subscribers.
type pair struct {
	server, readers *process
	readerCPUs      cpus.Set
	echoAt          string
}

func startPair(b *testing.B, name string) *pair {
	backends.Require(b, reactor.IOURing)
	serverCPU, readerCPUs, err := cpus.Split(1)
	require.NoError(b, err)
	p := &pair{server: start(b, serverCPU, "serve", name), readerCPUs: readerCPUs}
	var subscribeAt string
	p.server.hear(&subscribeAt, &p.echoAt)
	p.readers = start(b, readerCPUs, "read", subscribeAt)
	p.readers.tell(subscribers * len(greeting))
	p.readers.hear()
	p.broadcast(10) // Warms it up.
	return p
}

// broadcast returns once every subscriber has all of a burst.
func (p *pair) broadcast(burst int) {
	p.readers.tell(subscribers * burst * messageSize)
	p.server.tell(burst)
	p.readers.hear()
}

func (p *pair) allocations() (n float64) {
	p.server.tell(0)
	p.server.hear(&n)
	return n
}

// BenchmarkDeliveries reports messages delivered in a second of the server's own CPU time.
// An iteration is a round in which each server has a turn, and the figures are medians.
func BenchmarkDeliveries(b *testing.B) {
	const burstsPerTurn = 3
	var pairs []*pair
	for _, name := range serverNames {
		pairs = append(pairs, startPair(b, name))
	}
	for _, burst := range []int{1, 10} {
		b.Run(fmt.Sprint("burst=", burst), func(b *testing.B) {
			rates, ratios, allocs := make([][]float64, len(pairs)), make([][]float64, len(pairs)), make([][]float64, len(pairs))
			for round := 0; b.Loop(); round++ {
				for n := range pairs {
					i := (round + n) % len(pairs)
					p := pairs[i]
					allocated, cpu := p.allocations(), p.server.cpu()
					for range burstsPerTurn {
						p.broadcast(burst)
					}
					rates[i] = append(rates[i], float64(burstsPerTurn*burst*subscribers)/(p.server.cpu()-cpu).Seconds())
					allocs[i] = append(allocs[i], (p.allocations()-allocated)/burstsPerTurn)
				}
				for i := range pairs {
					ratios[i] = append(ratios[i], rates[i][round]/rates[0][round])
				}
			}
			b.ReportMetric(0, "ns/op")
			for i, name := range serverNames {
				b.ReportMetric(percentile(rates[i], 50), name+"-msg/cpu-s")
				b.ReportMetric(percentile(allocs[i], 50), name+"-allocs/burst")
				if i > 0 {
					b.ReportMetric(percentile(ratios[i], 50), name+"/net")
				}
			}
		})
	}
}

// BenchmarkEchoMeanwhile reports the round trips of an echo on a server that broadcasts
// meanwhile. An iteration is one broadcast.
func BenchmarkEchoMeanwhile(b *testing.B) {
	for _, name := range serverNames {
		b.Run(name, func(b *testing.B) {
			p := startPair(b, name)
			echo := dialBlocking(b, p.echoAt)
			for _, burst := range []int{1, 10} {
				b.Run(fmt.Sprint("burst=", burst), func(b *testing.B) {
					require.NoError(b, p.readerCPUs.Pin())
					var millis []float64
					for b.Loop() {
						millis = append(millis, p.echoesDuring(b, burst, echo)...)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(percentile(millis, 50), "p50-ms")
					b.ReportMetric(percentile(millis, 99), "p99-ms")
				})
			}
		})
	}
}

// dialBlocking returns a socket that one pinned thread can wait on. The runtime's poller
// would run on any CPU, and might have to wait for the server's.
func dialBlocking(b *testing.B, addr string) *os.File {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(b, err)
	socket, to := os.NewFile(uintptr(fd), addr), netip.MustParseAddrPort(addr)
	b.Cleanup(func() { _ = socket.Close() })
	require.NoError(b, unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))
	return socket
}

// echoesDuring returns the times of the round trips that begin during one broadcast.
func (p *pair) echoesDuring(b *testing.B, burst int, echo *os.File) (millis []float64) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.broadcast(burst)
	}()
	ping := make([]byte, messageSize)
	for pace := time.Tick(time.Millisecond); ; { // Without it, the quick ones after the last send would outnumber the rest.
		select {
		case <-done:
			return millis
		case <-pace:
		}
		began := time.Now()
		_, err := echo.Write(ping)
		require.NoError(b, err)
		_, err = io.ReadFull(echo, ping)
		require.NoError(b, err)
		millis = append(millis, time.Since(began).Seconds()*1000)
	}
}

func percentile(s []float64, percent int) float64 {
	return slices.Sorted(slices.Values(s))[len(s)*percent/100]
}
