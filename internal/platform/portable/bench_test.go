package portable_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkEcho compares the back end with a goroutine for each connection. The two take
// turns, with clients in the same process. Their ratio should be at least 0.3.
func BenchmarkEcho(b *testing.B) {
	for _, conns := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("conns=", conns), func(b *testing.B) {
			r := conntest.New(b, reactor.Config{Backend: reactor.Portable, Loops: runtime.GOMAXPROCS(0)})
			portable := dialClients(b, r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr(), conns)
			plain := dialClients(b, serveOnNet(b), conns)
			for b.Loop() {
				portable.takeTurn(b)
				plain.takeTurn(b)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(portable.rate(), "portable-echoes/s")
			b.ReportMetric(plain.rate(), "net-echoes/s")
			b.ReportMetric(portable.rate()/plain.rate(), "portable/net")
		})
	}
}

func serveOnNet(b *testing.B) net.Addr {
	ln := conntest.Listen(b, "tcp", "127.0.0.1:0")
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go echo(conn)
		}
	}()
	return ln.Addr()
}

func echo(conn net.Conn) {
	defer conn.Close()
	buf := make([]byte, 4<<10)
	for n, err := conn.Read(buf); err == nil; n, err = conn.Read(buf) {
		_, _ = conn.Write(buf[:n]) // If it fails, so does the next read.
	}
}

// clients each have one message of 64 bytes in flight.
type clients struct {
	conns  []net.Conn
	echoes int
	spent  time.Duration
}

func dialClients(b *testing.B, addr net.Addr, n int) *clients {
	c := new(clients)
	for range n {
		conn, err := net.Dial("tcp", addr.String())
		require.NoError(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		c.conns = append(c.conns, conn)
	}
	return c
}

func (c *clients) takeTurn(b *testing.B) {
	const echoesInATurn = 8192
	start := time.Now()
	var all sync.WaitGroup
	for _, conn := range c.conns {
		all.Go(func() {
			message := make([]byte, 64)
			for range echoesInATurn / len(c.conns) {
				_, _ = conn.Write(message) // If it fails, so does the read.
				if _, err := io.ReadFull(conn, message); !assert.NoError(b, err) {
					return
				}
			}
		})
	}
	all.Wait()
	c.echoes += echoesInATurn
	c.spent += time.Since(start)
}

func (c *clients) rate() float64 { return float64(c.echoes) / c.spent.Seconds() }
