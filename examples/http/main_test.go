package main

import (
	"encoding/json"
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

func TestMain(m *testing.M) { servetest.Main(m, main) }

func TestGreetsShowsStatsAndStopsWithAClientConnected(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		server := servetest.Start(t, b, "-loops", "3")
		client := &http.Client{Transport: new(http.Transport), Timeout: testkit.WaitLimit}
		defer client.CloseIdleConnections()
		get := func(path string, wantStatus int) []byte {
			resp, err := client.Get("http://" + server.Addr + path)
			require.NoError(t, err)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, wantStatus, resp.StatusCode)
			return body
		}

		assert.Equal(t, "Hello from ringloop\n", string(get("/", http.StatusOK)))
		get("/elsewhere", http.StatusNotFound)

		var vars struct{ Ringloop reactor.Stats }
		testkit.Eventually(t, "the statistics show this client", func() bool {
			require.NoError(t, json.Unmarshal(get("/debug/vars", http.StatusOK), &vars))
			return vars.Ringloop.Connections > 0 && vars.Ringloop.BytesWritten > 0
		})
		assert.Equal(t, b, vars.Ringloop.Backend)
		assert.Len(t, vars.Ringloop.Loops, 3)

		server.Signal(t, syscall.SIGTERM)
		server.Wait(t)
	})
}

func TestTakesAProxyHeader(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		peer := servetest.Dial(t, servetest.Start(t, b, "-proxy-protocol", "-buffer-budget", "64MiB").Addr)
		peer.Send("PROXY TCP4 192.0.2.1 192.0.2.2 1000 2000\r\nGET / HTTP/1.0\r\n\r\n")
		assert.Contains(t, peer.Rest(), "Hello from ringloop")
	})
}
