package serve_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

type greeter struct{ reactor.BaseHandler }

func (greeter) OnOpen(c *reactor.Conn) { _, _ = c.Write([]byte("hello")) }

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

func TestBadCommandLineFailsAndSaysWhy(t *testing.T) {
	taken := servetest.Listen(t).Addr().String()
	for _, tc := range []struct {
		arg, want string
		status    int
	}{
		{"-backend=kqueue", `unknown back end "kqueue"`, 2},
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
