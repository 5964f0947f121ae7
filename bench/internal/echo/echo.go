// Package echo is the ringloop server that the benchmarks measure: the plainest
// echo handler, with default settings.
package echo

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

// Server says how to serve.
type Server struct {
	Backend reactor.Backend
	Addr    string
	Loops   int
	UDP     bool
	TLS     *tls.Config
	Flood   bool // Keeps every loop's task queue busy.

	BufferBudget  int  // In bytes, or zero for none.
	ProxyProtocol bool // Connections must come from loopback, and begin with a PROXY header.
}

// Run serves until ctx ends, then shuts down gracefully.
func (s Server) Run(ctx context.Context) (err error) {
	group, err := reactor.NewGroup(reactor.Config{Backend: s.Backend, Loops: s.Loops, BufferBudget: s.BufferBudget})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	asked, stop := CountRequests() // Before listening: a client may ask from then on.
	defer stop()

	ln, err := s.listen(group)
	if err != nil {
		return err
	}
	backend, whyNot := group.Backend()
	slog.Info("echoing", "network", ln.Addr().Network(), "addr", ln.Addr().String(), "backend", backend, "loops", len(group.Loops()))
	if whyNot != nil && s.Backend == reactor.Auto {
		slog.Info("not using io_uring", "reason", whyNot)
	}
	if s.Flood {
		for _, loop := range group.Loops() {
			flood(ctx, loop)
		}
	}
	return PrintCounters(ctx, group, asked)
}

func (s Server) listen(group *reactor.Group) (interface{ Addr() net.Addr }, error) {
	if s.UDP {
		return group.ListenPacket("udp", s.Addr, reactor.PacketHandlerFunc(echoPacket), reactor.PacketConfig{})
	}
	cfg := reactor.ConnConfig{TLS: s.TLS}
	if s.ProxyProtocol {
		cfg.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"))}
	}
	return group.Listen("tcp", s.Addr, reactor.HandlerFunc(echoStream), reactor.ListenConfig{ConnConfig: cfg})
}

func echoStream(c *reactor.Conn, in []byte) int {
	_, _ = c.Write(in) // A failure ends c.
	return len(in)
}

func echoPacket(c *reactor.PacketConn, p reactor.Packet) {
	_ = c.WriteTo(p.Data, p.From) // A full queue drops it, as a network would.
}

// flood gives a loop tasks that each queue themselves again, until ctx ends.
func flood(ctx context.Context, loop *reactor.Loop) {
	const backlog = 1024
	var task func()
	task = func() {
		if ctx.Err() == nil {
			_ = loop.Execute(task) // Only a shutdown refuses it: the queue does not grow.
		}
	}
	for range backlog {
		task()
	}
}
