// Package conntest is the harness for tests of connections: a Group on each back
// end, handlers that record what they are told, and peers on loopback.
package conntest

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// Rig is a Group that ends with the test. By then every buffer must be back, and
// the test must have taken all that was reported.
type Rig struct {
	*reactor.Group
	Reports looptest.Log[error]
	Network string // Of Serve and Pair: "tcp" or "unix".

	t testing.TB
}

// New starts a Rig, with one loop unless cfg asks for more.
func New(t testing.TB, cfg reactor.Config) *Rig {
	t.Helper()
	r := &Rig{t: t, Network: "tcp"}
	cfg.Loops, cfg.OnError = cmp.Or(cfg.Loops, 1), r.Reports.Add
	t.Cleanup(func() {
		if r.Group == nil {
			return
		}
		assert.Empty(t, r.Reports.Take(), "reports")
		for _, l := range r.Loops() {
			assert.Zero(t, hook.Buffers(l), "buffers still in use")
			assert.Zero(t, l.Stats().Buffered, "bytes still counted")
		}
	})
	r.Group = backends.Group(t, cfg)
	return r
}

// Each runs test on a Rig of each back end, and checks for leaks.
func Each(t *testing.T, cfg reactor.Config, test func(*testing.T, *Rig)) {
	t.Helper()
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		cfg.Backend = b
		test(t, New(t, cfg))
	})
}

// EachNetwork is Each with the default Config, over TCP and over Unix sockets.
func EachNetwork(t *testing.T, test func(*testing.T, *Rig)) {
	t.Helper()
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			Each(t, reactor.Config{}, func(t *testing.T, r *Rig) {
				r.Network = network
				test(t, r)
			})
		})
	}
}

// RebuildToward rebuilds the Group on b, or on the portable back end if that is its own.
func (r *Rig) RebuildToward(b reactor.Backend) *tasks.Future[struct{}] {
	return r.Rebuild(backends.Toward(r.Group, b))
}

// Baseline returns Stats that count all that the test has seen happen. A plain call
// may not, since a reply can arrive before the turn that sent it has ended.
func (r *Rig) Baseline() reactor.Stats {
	r.t.Helper()
	testkit.Eventually(r.t, "the loops wait", func() bool { return r.Stats().Busy == 0 })
	return r.Stats()
}

// Serve listens on a free local address.
func (r *Rig) Serve(h reactor.Handler, cfg reactor.ListenConfig) *reactor.Listener {
	r.t.Helper()
	ln, err := r.Listen(r.Network, r.freeAddress(), h, cfg)
	require.NoError(r.t, err)
	return ln
}

func (r *Rig) freeAddress() string {
	if r.Network == "unix" {
		return SocketPath(r.t)
	}
	return "127.0.0.1:0"
}

// SocketPath returns a free path for a Unix socket.
func SocketPath(t testing.TB) string {
	t.Helper()
	testkit.NotUnderWine(t, "it has no Unix sockets")
	dir, err := os.MkdirTemp("", "ringloop") //nolint:usetesting // TempDir can be too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

// Pair returns both ends of a connection that was accepted and has had its OnOpen.
func (r *Rig) Pair(s Script, cfg reactor.ConnConfig) (*End, *Peer) {
	r.t.Helper()
	h := Record(r.t, s)
	peer := Dial(r.t, r.Serve(h, reactor.ListenConfig{ConnConfig: cfg}).Addr())
	return h.Next(), peer
}

// DialledPair is Pair for a connection that the loop dialled.
func (r *Rig) DialledPair(s Script, cfg reactor.ConnConfig) (*End, *Peer) {
	r.t.Helper()
	h, server := Record(r.t, s), Listen(r.t, r.Network, r.freeAddress())
	dialled := r.Next().Dial(r.t.Context(), r.Network, server.Addr().String(), h, cfg)
	looptest.Value(r.t, dialled)
	return h.Next(), Accept(r.t, server)
}

// Listen is net.Listen for a listener that ends with the test.
func Listen(t testing.TB, network, addr string) net.Listener {
	t.Helper()
	ln, err := net.Listen(network, addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// SocketBuffers returns a Control hook that fixes the size of the kernel's buffers,
// which otherwise grow to megabytes.
func SocketBuffers(size int) func(_, _ string, c syscall.RawConn) error {
	return Setting(Option{syscall.SOL_SOCKET, syscall.SO_SNDBUF, size}, Option{syscall.SOL_SOCKET, syscall.SO_RCVBUF, size})
}
