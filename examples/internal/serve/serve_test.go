package serve_test

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

type greeter struct{ reactor.BaseHandler }

func (greeter) OnOpen(c *reactor.Conn) { _, _ = c.Write([]byte("hello")) }

// OnData uses nothing, so the input piles up.
func (greeter) OnData(*reactor.Conn, []byte) int { return 0 }

func (h greeter) OnShutdown(c *reactor.Conn) {
	_, _ = c.Write([]byte("goodbye"))
	h.BaseHandler.OnShutdown(c)
}

func TestMain(m *testing.M) {
	servetest.Main(m, func() {
		serve.Main("127.0.0.1:0", func(ctx context.Context, g *reactor.Group, addr string) error {
			return serve.Listen(ctx, g, addr, greeter{}, reactor.ListenConfig{})
		})
	})
}

// C18
func TestSignalShutsDownGracefully(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			server := servetest.Start(t, b, "-loops", "3")
			assert.Contains(t, server.Log(t), "loops=3")
			peer := servetest.Dial(t, server.Addr)
			peer.Expect("hello")
			server.Signal(t, sig)
			peer.Expect("goodbye")
			peer.ExpectEOF()
			assert.NoError(t, peer.Close())
			server.Wait(t)
		}
	})
}

func TestProxyProtocolTrustsLoopbackOfBothFamilies(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(addr, func(t *testing.T) {
			if ln, err := net.Listen("tcp", addr); err != nil {
				testkit.Unavailable(t, err)
			} else {
				assert.NoError(t, ln.Close())
			}
			server := servetest.Run(t, servetest.Command(t.Context(), "-proxy-protocol", "-addr", addr))
			bound := server.Await(t, `listening addr=(\S+)\n`)[1]
			peer := servetest.Dial(t, bound)
			peer.Send("PROXY TCP4 192.0.2.1 192.0.2.2 1000 2000\r\n")
			peer.Expect("hello")

			servetest.Dial(t, bound).Send("hello, with no header\r\n")
			server.Await(t, "preface failed")
		})
	}
}

// C37
func TestBufferBudgetEndsAPeerThatPassesIt(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		peer := servetest.Dial(t, servetest.Start(t, b, "-buffer-budget", "64KiB").Addr)
		peer.Expect("hello")
		_, _ = peer.Write(make([]byte, 1<<20)) // The reset may come first.
		_, err := peer.Read(make([]byte, 1))
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

func TestBadCommandLineFailsAndSaysWhy(t *testing.T) {
	taken := servetest.Listen(t).Addr().String()
	for _, tc := range []struct {
		arg, want string
		status    int
	}{
		{"-backend=kqueue", `unknown back end "kqueue"`, 2},
		{"-buffer-budget=64x", "want a size such as 64MiB", 2},
		{"-buffer-budget=-1", "want a size such as 64MiB", 2},
		{"-buffer-budget=99999999999GiB", "want a size such as 64MiB", 2},
		{"stray", `unexpected argument "stray"`, 2},
		{"-loops=-1", "Loops is -1", 1},
		{"-addr=" + taken, "address already in use", 1},
	} {
		cmd := servetest.Command(t.Context(), tc.arg)
		out, _ := cmd.CombinedOutput()
		assert.Contains(t, string(out), tc.want)
		assert.Equal(t, tc.status, cmd.ProcessState.ExitCode(), tc.arg)
	}
}
