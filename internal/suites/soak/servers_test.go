//go:build linux

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

const loopback = "127.0.0.1:0"

// noise is where every payload comes from, so that a loss or a swap shows.
var noise = func() []byte {
	p := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}()

// download is what the servers that only send have to offer.
var download = noise[:512<<10]

// rig is one Group and all that it serves.
type rig struct {
	t       *testing.T
	group   *reactor.Group
	workers *reactor.ExecutorGroup
	file    *os.File // Holds download.
	web     *httptest.Server
	trust   *tls.Config

	connections, timers, goroutines int // At rest.
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	onError := func(err error) { t.Errorf("a loop reported: %v", err) }
	r.group = backends.Group(t, reactor.Config{Backend: cycle[0].endsOn, Loops: 2, OnError: onError})
	var err error
	r.workers, err = reactor.NewExecutorGroup(reactor.ExecutorConfig{Workers: 2, OnError: onError})
	require.NoError(t, err)
	r.closeLater(r.workers)

	path := filepath.Join(t.TempDir(), "download")
	require.NoError(t, os.WriteFile(path, download, 0o600))
	r.file, err = os.Open(path)
	require.NoError(t, err)
	r.closeLater(r.file)

	ln, err := netconn.Listen(r.group, "tcp", loopback, reactor.ListenConfig{})
	require.NoError(t, err)
	r.web = &httptest.Server{Listener: ln, EnableHTTP2: true, Config: &http.Server{Handler: http.HandlerFunc(echoBody)}}
	r.web.StartTLS()
	t.Cleanup(r.web.Close)
	r.trust = &tls.Config{RootCAs: r.web.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "127.0.0.1"}
	return r
}

func (r *rig) closeLater(c io.Closer) { r.t.Cleanup(func() { _ = c.Close() }) }

// service is a handler's two addresses.
type service struct{ clear, secure string }

func (r *rig) serve(h reactor.Handler, timeouts reactor.Timeouts) service {
	listen := func(cfg *tls.Config) string {
		ln, err := r.group.Listen("tcp", loopback, h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: cfg, Timeouts: timeouts}})
		require.NoError(r.t, err)
		return ln.Addr().String()
	}
	return service{listen(nil), listen(&tls.Config{Certificates: r.web.TLS.Certificates})}
}

func (r *rig) serveDatagrams() net.Addr {
	ln, err := r.group.ListenPacket("udp", loopback, reactor.PacketHandlerFunc(func(c *reactor.PacketConn, p reactor.Packet) {
		_ = c.WriteTo(p.Data, p.From)
	}), reactor.PacketConfig{ReusePort: true})
	require.NoError(r.t, err)
	return ln.Addr()
}

// The handlers ignore errors: a peer may have reset, and any other peer checks
// every byte.

func echo(c *reactor.Conn, in []byte) int {
	_, _ = c.Write(in)
	return len(in)
}

func (r *rig) echoOffloaded(c *reactor.Conn, in []byte) int {
	piece := bytes.Clone(in[:min(len(in), 1<<10)]) // Small, so that MaxOffloads is reached.
	reactor.Offload(c, r.workers,
		func(context.Context) ([]byte, error) { return piece, nil },
		func(p []byte, _ error) { _ = c.WriteShared(p) })
	return len(piece)
}

func echoLater(c *reactor.Conn, in []byte) int {
	held := bytes.Clone(in)
	c.PauseRead()
	spare := c.AfterFunc(time.Hour, func() {}) // After a reset, it must go with the connection.
	c.AfterFunc(rand.N(time.Millisecond), func() {
		spare.Stop()
		_, _ = c.Write(held)
		c.ResumeRead()
	})
	return len(in)
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func abort(c *reactor.Conn, in []byte) int {
	c.Abort(nil)
	return len(in)
}

func (r *rig) sendFile(c *reactor.Conn, in []byte) int {
	c.SendFile(r.file, 0, int64(len(download)))
	_ = c.Close()
	return len(in)
}

func sendByHandle(c *reactor.Conn, in []byte) int {
	ctx, h := c.Context(), c.Handle()
	go func() {
		for piece := range slices.Chunk(download, 1+rand.N(32<<10)) {
			_ = h.Send(ctx, piece)
		}
		_ = h.Close()
	}()
	return len(in)
}
