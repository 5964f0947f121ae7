// Package echo is the ringloop server that the benchmarks measure: the plainest
// handler for an echo, and for each other workload, with default settings.
package echo

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

// Server says how to serve.
type Server struct {
	Kind    report.Kind // An echo on TCP, unless it names another server.
	Backend reactor.Backend
	Addr    string
	Loops   int
	TLS     *tls.Config
	Flood   bool // Keeps every loop's task queue busy.

	BufferBudget  int  // In bytes, or zero for none.
	ProxyProtocol bool // Connections must come from loopback, and begin with a PROXY header.

	PageSize  int    // For HTTP.
	Upstream  string // For a relay.
	ReusePort bool   // Gives each loop a UDP socket of its own.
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
	slog.Info("echoing", "network", ln.Addr().Network(), "addr", ln.Addr().String(), "backend", backend, "loops", len(group.Loops()), "workload", cmp.Or(s.Kind, report.Echo))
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
	if s.Kind == report.UDP {
		return group.ListenPacket("udp", s.Addr, reactor.PacketHandlerFunc(echoPacket), reactor.PacketConfig{ReusePort: s.ReusePort, Control: widenInput})
	}
	handler, err := s.handler(group)
	if err != nil {
		return nil, err
	}
	cfg := reactor.ConnConfig{TLS: s.TLS}
	if s.ProxyProtocol {
		cfg.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"))}
	}
	return group.Listen("tcp", s.Addr, handler, reactor.ListenConfig{ConnConfig: cfg})
}

func (s Server) handler(group *reactor.Group) (reactor.Handler, error) {
	switch s.Kind {
	case report.HTTP:
		return servePage(s.PageSize)
	case report.WebSocket:
		return echoMessages()
	case report.Relay:
		return relay{upstream: s.Upstream}, nil
	case report.Broadcast:
		return newHub(group)
	default:
		return reactor.HandlerFunc(echoStream), nil
	}
}

func echoStream(c *reactor.Conn, in []byte) int {
	_, _ = c.Write(in) // A failure ends c.
	return len(in)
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
