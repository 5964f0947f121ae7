//go:build linux

package main

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
)

// eachBackend starts "ringbench serve" on each back end, and stops it afterwards.
func eachBackend(t *testing.T, flags string, test func(t *testing.T, addr string)) {
	t.Parallel()
	for backend, signal := range map[string]os.Signal{ioURing: os.Interrupt, epoll: syscall.SIGTERM, portable: os.Interrupt} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if backend == ioURing {
				needIOURing(t)
			}
			server, logged, addr := serve(t, flags+" -backend "+backend)
			assert.Contains(t, logged, "backend="+backend)
			test(t, addr)
			require.NoError(t, server.Process.Signal(signal))
			server.ends(0)
		})
	}
}

func TestServeEchoesUnderAFloodOfTasksAndStopsCleanly(t *testing.T) {
	eachBackend(t, "-flood", func(t *testing.T, addr string) {
		r := run(t, 0, "load -json -conns 8 -size 70000 -pipeline 2 -duration 20ms -addr "+addr).report()
		assert.GreaterOrEqual(t, r.Results[0].Servers[0].Median.Requests, 16.0)
		assert.Contains(t, run(t, 1, "serve -addr "+addr).stderr.String(), "address already in use")
	})
}

func TestServeEchoesDatagramsOfEverySize(t *testing.T) {
	eachBackend(t, "-udp", func(t *testing.T, addr string) {
		c, err := net.Dial("udp", addr)
		require.NoError(t, err)
		defer func() { assert.NoError(t, c.Close()) }()
		require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
		for _, size := range []int{1, 0, 65507} {
			sent, got := bytes.Repeat([]byte{byte(size)}, size), make([]byte, 1<<16)
			_, err := c.Write(sent)
			require.NoError(t, err)
			n, err := c.Read(got)
			require.NoError(t, err)
			assert.Equal(t, sent, got[:n])
		}
	})
}

func TestServeSpeaksTLSToALoadThatChecksItsCertificate(t *testing.T) {
	secure, err := echo.SelfSigned()
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(secure.Certificates[0].PrivateKey)
	require.NoError(t, err)
	cert, key := writePEM(t, "CERTIFICATE", secure.Certificates[0].Certificate[0]), writePEM(t, "PRIVATE KEY", der)
	assert.Contains(t, run(t, 1, "serve -tls-cert "+key+" -tls-key "+cert).stderr.String(), "-tls-cert "+key)

	eachBackend(t, "-tls-cert "+cert+" -tls-key "+key, func(t *testing.T, addr string) {
		load := "load -workload tls -conns 2 -size 40000 -duration 20ms -addr " + addr
		assert.Contains(t, run(t, 0, load+" -tls-ca "+cert).stdout.String(), "every byte checked")
		assert.Contains(t, run(t, 1, load).stderr.String(), "unknown authority")
	})
}

func TestServeTakesAProxyHeaderAndClosesAPeerWithout(t *testing.T) {
	eachBackend(t, "-proxy-protocol", func(t *testing.T, addr string) {
		proxied, direct := dial(t, addr), dial(t, addr)
		proxied.Send("PROXY TCP4 192.0.2.1 192.0.2.2 1000 2000\r\n")
		proxied.Echo("hello")
		proxied.Hangup()

		direct.Send("hello, with no header\r\n")
		answer, _ := io.ReadAll(direct) // It may end in a reset.
		assert.Empty(t, answer)
	})
}

func TestServeEndsAPeerThatPassesTheBufferBudget(t *testing.T) {
	eachBackend(t, "-buffer-budget 32KiB", func(t *testing.T, addr string) {
		light, heavy := dial(t, addr), dial(t, addr)
		err := testkit.Receive(t, heavy.Pour(make([]byte, 128<<20)))
		assert.True(t, errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE), err)
		light.Echo("hello")
		light.Hangup()
	})
}

func dial(t *testing.T, addr string) *conntest.Peer {
	return conntest.Dial(t, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr)))
}

func writePEM(t *testing.T, kind string, der []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
