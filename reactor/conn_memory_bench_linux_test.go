package reactor_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

// idleCase says what a connection has done before it goes idle. Each has echoed once.
type idleCase struct {
	name    string
	dialled bool
	timeout bool // It has an Idle timeout.
	handle  bool // Its Handle is kept, and has been used for one Send.
	tls     bool
	layer   bool
	key     bool // It has an int under a Key.
	proxy   bool // It began with a PROXY header.
	echo    int  // Bytes.
	// A Go peer's records grow to full size over its first 128 KiB, and crypto/tls doubles
	// its read buffer to follow them. Other peers, such as OpenSSL, start at full size.
	fullRecords bool
}

var idleCases = []idleCase{
	{name: "accepted", echo: 64},
	{name: "accepted+timeout", echo: 64, timeout: true},
	{name: "accepted+handle", echo: 64, handle: true},
	{name: "accepted+timeout+handle", echo: 64, timeout: true, handle: true},
	{name: "accepted+layer", echo: 64, layer: true},
	{name: "accepted+layer+key", echo: 64, layer: true, key: true},
	{name: "accepted+PROXY", echo: 64, proxy: true},
	{name: "dialled+timeout+handle+layer", echo: 64, timeout: true, handle: true, dialled: true, layer: true},
	{name: "dialled+timeout+handle", echo: 64, timeout: true, handle: true, dialled: true},
	{name: "TLS-accepted", echo: 64, tls: true},
	{name: "TLS-accepted+16KiB", echo: 16 << 10, tls: true},
	{name: "TLS-accepted+16KiB-record", echo: 16 << 10, tls: true, fullRecords: true},
	{name: "TLS-accepted+160KiB", echo: 160 << 10, tls: true},
	{name: "TLS-dialled", echo: 64, tls: true, dialled: true},
	{name: "TLS-dialled+16KiB", echo: 16 << 10, tls: true, dialled: true},
	{name: "TLS-dialled+16KiB-record", echo: 16 << 10, tls: true, dialled: true, fullRecords: true},
	{name: "TLS-dialled+160KiB", echo: 160 << 10, tls: true, dialled: true},
}

// BenchmarkIdleConnection reports the live heap of an idle connection. It measures the
// growth between two counts, which leaves out what a loop allocates only once.
// One run is enough: use -benchtime 1x.
func BenchmarkIdleConnection(b *testing.B) {
	for _, c := range idleCases {
		few, many := 1000, 5000
		if c.tls {
			few, many = 100, 500
		}
		b.Run(c.name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				conns := newIdleConns(b, g, c, many)
				before := conns.liveHeapWith(few)
				after := conns.liveHeapWith(many)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric((after-before)/float64(many-few), "B/conn")
			})
		})
	}
}

// idleConns opens connections of one case, and is their handler.
type idleConns struct {
	reactor.BaseHandler
	idleCase
	b        *testing.B
	ctx      context.Context // Can be cancelled, and outlives the dials.
	loop     *reactor.Loop
	config   reactor.ConnConfig
	peerTLS  *tls.Config
	addr     string
	listener net.Listener // The peers', if the loop dials.
	opened   chan reactor.Handle
	number   reactor.Key[int]

	// These have their full capacity from the start, so they add nothing to the growth.
	handles []reactor.Handle
	peers   []int
}

func newIdleConns(b *testing.B, g *reactor.Group, c idleCase, capacity int) *idleConns {
	s := &idleConns{
		idleCase: c, b: b, ctx: b.Context(), loop: g.Next(), opened: make(chan reactor.Handle, 1),
		handles: make([]reactor.Handle, 0, capacity), peers: make([]int, 0, capacity),
	}
	b.Cleanup(s.resetPeers)
	if c.timeout {
		s.config.Timeouts.Idle = time.Hour
	}
	if c.layer {
		s.config.Layers = []reactor.Layer{countingBytes(new(atomic.Int64))}
	}
	if c.proxy {
		s.config.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix("127.0.0.1/32"))}
	}
	if c.tls {
		s.config.TLS = conntest.SelfSigned()
		s.config.TLS.CurvePreferences = nil // The default key exchange has larger messages, and so larger buffers.
		s.peerTLS = s.config.TLS.Clone()
		s.peerTLS.DynamicRecordSizingDisabled = c.fullRecords
	}
	if c.dialled {
		s.listener = conntest.Listen(b, "tcp", "127.0.0.1:0")
		s.addr = s.listener.Addr().String()
		return s
	}
	ln, err := g.Listen("tcp", "127.0.0.1:0", s, reactor.ListenConfig{ConnConfig: s.config})
	require.NoError(b, err)
	s.addr = ln.Addr().String()
	return s
}

func (s *idleConns) OnOpen(c *reactor.Conn) {
	if s.key {
		s.number.Set(c, 1)
	}
	if s.handle && !s.dialled {
		s.opened <- c.Handle()
	}
}

func (*idleConns) OnData(c *reactor.Conn, in []byte) int { return conntest.Echo(c, in) }

// liveHeapWith opens connections until there are n.
func (s *idleConns) liveHeapWith(n int) float64 {
	for len(s.peers) < n {
		s.open()
	}
	// The first task may run in the turn that sent the last echo. The second runs after it.
	looptest.Run(s.b, s.loop, looptest.Nothing)
	looptest.Run(s.b, s.loop, looptest.Nothing)
	return float64(liveHeap())
}

func (s *idleConns) open() {
	socket, awaitHandle := s.connect()
	defer func() { _ = socket.Close() }()
	testkit.Renew(socket.SetDeadline)
	if s.proxy {
		_, err := io.WriteString(socket, "PROXY TCP4 192.0.2.1 198.51.100.2 50000 443\r\n")
		require.NoError(s.b, err)
	}
	peer := socket
	switch {
	case s.tls && s.dialled:
		peer = tls.Server(socket, s.peerTLS)
	case s.tls:
		peer = tls.Client(socket, s.peerTLS)
	}
	message := conntest.Noise(0, s.echo)
	_, err := peer.Write(message)
	require.NoError(s.b, err)
	require.NoError(s.b, conntest.Verify(peer, message))
	if s.handle {
		h := awaitHandle()
		require.NoError(s.b, h.Send(s.ctx, message))
		require.NoError(s.b, conntest.Verify(peer, message))
		s.handles = append(s.handles, h)
	}
	s.keepOpen(socket.(*net.TCPConn))
}

// connect returns the peer's socket, and a function that waits for the loop's Handle.
func (s *idleConns) connect() (socket net.Conn, awaitHandle func() reactor.Handle) {
	if !s.dialled {
		socket, err := net.Dial("tcp", s.addr)
		require.NoError(s.b, err)
		return socket, func() reactor.Handle { return testkit.Receive(s.b, s.opened) }
	}
	dialled := s.loop.Dial(s.ctx, "tcp", s.addr, s, s.config)
	socket, err := s.listener.Accept()
	require.NoError(s.b, err)
	return socket, func() reactor.Handle { return looptest.Value(s.b, dialled) }
}

// keepOpen holds a peer's socket by a bare descriptor, which takes no heap.
func (s *idleConns) keepOpen(socket *net.TCPConn) {
	raw, err := socket.SyscallConn()
	require.NoError(s.b, err)
	var duplicate int
	require.NoError(s.b, raw.Control(func(fd uintptr) { duplicate, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }))
	require.NoError(s.b, err)
	s.peers = append(s.peers, duplicate)
}

// resetPeers leaves no socket in TIME_WAIT, where thousands would use up the local ports.
func (s *idleConns) resetPeers() {
	for _, fd := range s.peers {
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		_ = unix.Close(fd)
	}
}
