package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

func TestMain(m *testing.M) { servetest.Main(m, main) }

func TestClientCommandCallsServerCommand(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		server := servetest.Start(t, b)
		client := func(addr string, args ...string) (string, error) {
			out, err := servetest.Command(t.Context(), append(args, "-addr", addr, "-backend", b.String())...).CombinedOutput()
			return string(out), err
		}
		out, err := client(server.Addr, "-timeout", "20s", "-call", "sleep 1ms", "-call", "echo hello there")
		assert.NoError(t, err)
		assert.Contains(t, out, "slept 1ms\nhello there\n")
		server.Signal(t, syscall.SIGTERM)
		server.Wait(t)

		silent := servetest.Listen(t)
		out, err = client(silent.Addr().String(), "-timeout", "1ms", "-call", "echo hello")
		assert.Error(t, err)
		assert.Contains(t, out, "echo hello: i/o timeout")
	})
}
