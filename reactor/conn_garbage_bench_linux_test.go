package reactor_test

import (
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkAcceptedConnection reports all that is allocated for a connection with a heartbeat,
// garbage included, since that is resident too until a collection. Use -benchtime 1x.
func BenchmarkAcceptedConnection(b *testing.B) {
	const few, many = 3000, 9000
	keep := func(*reactor.Conn, int) bool { return true }
	h := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		c.SetTimeouts(reactor.Timeouts{Idle: time.Minute})
		c.SetTimeouts(reactor.Timeouts{ReadIdle: time.Hour})
		c.OnIdle(keep)
		return conntest.Echo(c, in)
	})
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
		require.NoError(b, err)
		to := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: ln.Addr().(*net.TCPAddr).Port}
		conns := &idleConns{peers: make([]int, 0, many)}
		b.Cleanup(conns.resetPeers)

		allocatedWith := func(n int) (m runtime.MemStats) {
			for len(conns.peers) < n {
				fd, err := echoOnce(to)
				conns.peers = append(conns.peers, fd)
				require.NoError(b, err)
			}
			runtime.ReadMemStats(&m)
			return m
		}
		before, after := allocatedWith(few), allocatedWith(many)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/(many-few), "B/conn")
		b.ReportMetric(float64(after.Mallocs-before.Mallocs)/(many-few), "allocs/conn")
	})
}

// echoOnce connects with a bare descriptor, which allocates nothing.
func echoOnce(to unix.Sockaddr) (fd int, err error) {
	var message [1]byte
	fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	for _, step := range [...]func() error{
		func() error { return unix.Connect(fd, to) },
		func() error { _, err := unix.Write(fd, message[:]); return err },
		func() error { _, err := unix.Read(fd, message[:]); return err },
	} {
		if err == nil {
			err = step()
		}
	}
	return fd, err
}
