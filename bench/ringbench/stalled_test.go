//go:build linux

package main

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
)

const stalledPeers = 1500

// BenchmarkPeersThatNeverRead measures how much "ringbench serve" grows, how long a
// well-behaved client waits meanwhile, and how soon the memory comes back. With the
// budget, the target is a growth of under 160 MiB. Run it with -benchtime 1x.
func BenchmarkPeersThatNeverRead(b *testing.B) {
	for _, backend := range []string{ioURing, epoll} {
		for _, budget := range []string{"0", "64MiB"} {
			b.Run(backend+"/budget="+budget, func(b *testing.B) {
				if backend == ioURing {
					needIOURing(b)
				}
				for b.Loop() {
					measureStalledPeers(b, "-backend "+backend+" -buffer-budget "+budget)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func measureStalledPeers(b *testing.B, flags string) {
	args := strings.Fields("serve -addr 127.0.0.1:0 -loops 2 " + flags)
	server, err := child.Serve(b.Context(), child.Command{Args: args, Env: []string{role + "=ringbench"}}, 0)
	require.NoError(b, err)
	defer server.Kill()
	resident := func() float64 {
		n, err := server.Memory()
		require.NoError(b, err)
		return float64(n) / (1 << 20)
	}
	addr := server.Addr.String()
	client := dialWithDeadline(b, new(net.Dialer), addr)
	defer func() { _ = client.Close() }()
	exchange(b, client)
	before := resident()

	peers := startFlood(b, addr)
	var (
		growth                 float64
		slowestOld, slowestNew time.Duration
	)
	for tick := time.Tick(20 * time.Millisecond); !peers.stalled(); <-tick {
		start := time.Now()
		exchange(b, client)
		slowestOld, start = max(slowestOld, time.Since(start)), time.Now()
		newcomer := dialWithDeadline(b, new(net.Dialer), addr)
		exchange(b, newcomer)
		slowestNew = max(slowestNew, time.Since(start))
		require.NoError(b, newcomer.Close())
		growth = max(growth, resident()-before)
	}
	b.ReportMetric(growth, "MiB-grown")
	b.ReportMetric(float64(peers.ended.Load()), "peers-ended")
	b.ReportMetric(slowestOld.Seconds()*1000, "ms-slowest-echo")
	b.ReportMetric(slowestNew.Seconds()*1000, "ms-slowest-newcomer")

	peers.stop()
	quiet := time.Now()
	for resident()-before > growth/4 && time.Since(quiet) < time.Minute {
		time.Sleep(250 * time.Millisecond)
	}
	b.ReportMetric(time.Since(quiet).Seconds(), "s-to-shrink")
	time.Sleep(time.Second)
	b.ReportMetric(resident()-before, "MiB-left")
}

func dialWithDeadline(b *testing.B, d *net.Dialer, addr string) net.Conn {
	d.Timeout = testkit.WaitLimit
	c, err := d.Dial("tcp", addr)
	require.NoError(b, err)
	return c
}

func exchange(b *testing.B, c net.Conn) {
	testkit.Renew(c.SetDeadline)
	_, err := io.WriteString(c, "ping")
	require.NoError(b, err)
	require.NoError(b, conntest.Verify(c, []byte("ping")))
}

// flood is the peers that send and never read.
type flood struct {
	conns     []net.Conn
	senders   sync.WaitGroup
	lastWrite atomic.Pointer[time.Time]
	ended     atomic.Int64
}

func startFlood(b *testing.B, addr string) *flood {
	// Ethernet's segment size and small buffers keep the sockets from using up the
	// kernel's memory for TCP, which would stall every program on the machine.
	dialer := &net.Dialer{Control: conntest.Setting(
		conntest.Option{Level: syscall.IPPROTO_TCP, Name: syscall.TCP_MAXSEG, Value: 1460},
		conntest.Option{Level: syscall.SOL_SOCKET, Name: syscall.SO_RCVBUF, Value: 4 << 10},
		conntest.Option{Level: syscall.SOL_SOCKET, Name: syscall.SO_SNDBUF, Value: 64 << 10},
	)}
	f := new(flood)
	for range stalledPeers {
		f.conns = append(f.conns, dialWithDeadline(b, dialer, addr))
	}
	f.lastWrite.Store(new(time.Now()))
	block := make([]byte, 64<<10)
	for _, c := range f.conns {
		f.senders.Go(func() {
			for _, err := c.Write(block); err == nil; _, err = c.Write(block) {
				f.lastWrite.Store(new(time.Now()))
			}
			f.ended.Add(1)
		})
	}
	return f
}

func (f *flood) stalled() bool { return time.Since(*f.lastWrite.Load()) > 2*time.Second }

func (f *flood) stop() {
	for _, c := range f.conns {
		_ = c.Close() // Unread input makes it a reset.
	}
	f.senders.Wait()
}
