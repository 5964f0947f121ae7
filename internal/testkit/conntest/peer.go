package conntest

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
)

// Peer is the far end of a connection. It ends with the test, and has a deadline
// that catches a hang. Send, Pour, Drain and the Expect methods renew it.
type Peer struct {
	net.Conn
	t testing.TB
}

// NewPeer wraps c, which may be a *tls.Conn.
func NewPeer(t testing.TB, c net.Conn) *Peer {
	t.Helper()
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	if tcp, ok := c.(*net.TCPConn); ok {
		// Left to grow with what is read, it would absorb output that a test means to be queued.
		require.NoError(t, tcp.SetReadBuffer(128<<10))
	}
	return &Peer{c, t}
}

// Dial connects to addr.
func Dial(t testing.TB, addr net.Addr) *Peer {
	t.Helper()
	c, err := net.DialTimeout(addr.Network(), addr.String(), testkit.WaitLimit)
	require.NoError(t, err)
	return NewPeer(t, c)
}

// Accept takes a connection from ln.
func Accept(t testing.TB, ln net.Listener) *Peer {
	t.Helper()
	c, err := ln.Accept()
	require.NoError(t, err)
	return NewPeer(t, c)
}

// Send writes all of s.
func (p *Peer) Send(s string) {
	p.t.Helper()
	testkit.Renew(p.SetWriteDeadline)
	_, err := io.WriteString(p.Conn, s)
	require.NoError(p.t, err)
}

// Pour writes data on another goroutine, which the test waits for as it ends.
// The channel tells how that went.
func (p *Peer) Pour(data []byte) <-chan error {
	testkit.Renew(p.SetWriteDeadline)
	result := make(chan error, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := p.Write(data)
		result <- err
	})
	p.t.Cleanup(func() {
		_ = p.SetWriteDeadline(time.Unix(1, 0))
		wg.Wait()
	})
	return result
}

// Expect reads len(want) bytes, which must be want.
func (p *Peer) Expect(want string) {
	p.t.Helper()
	p.ExpectBytes([]byte(want))
}

// ExpectBytes is Expect for a slice.
func (p *Peer) ExpectBytes(want []byte) {
	p.t.Helper()
	testkit.Renew(p.SetReadDeadline)
	require.NoError(p.t, Verify(p, want))
}

// Echo sends s, and expects it back.
func (p *Peer) Echo(s string) {
	p.t.Helper()
	p.Send(s)
	p.Expect(s)
}

// ExpectEOF checks that the stream ends here, in good order.
func (p *Peer) ExpectEOF() {
	p.t.Helper()
	testkit.Renew(p.SetReadDeadline)
	n, err := p.Read(make([]byte, 1))
	require.Zero(p.t, n, "more bytes than expected")
	require.ErrorIs(p.t, err, io.EOF)
}

// Drain reads to the end of the stream, and returns nil if that was orderly.
func (p *Peer) Drain() error {
	testkit.Renew(p.SetReadDeadline)
	_, err := io.Copy(io.Discard, p.Conn)
	return testkit.AsOnLinux(err)
}

// ExpectReset reads to the end of the stream, and checks that it was a reset.
func (p *Peer) ExpectReset() {
	p.t.Helper()
	if err := p.Drain(); err != nil || !testkit.ResetMayReadAsEOF() {
		require.ErrorIs(p.t, err, syscall.ECONNRESET)
	}
}

// AwaitAcknowledged waits until all that the peer wrote has reached the other socket,
// where a reset cannot take it back. On a Unix socket that is so from the start.
func (p *Peer) AwaitAcknowledged() {
	p.t.Helper()
	tcp, ok := p.Conn.(*net.TCPConn)
	if !ok {
		return
	}
	raw, err := tcp.SyscallConn()
	require.NoError(p.t, err)
	testkit.Eventually(p.t, "all is acknowledged", func() bool {
		var unsent int
		require.NoError(p.t, raw.Control(func(fd uintptr) { unsent = unacknowledged(p.t, fd) }))
		return unsent == 0
	})
}

// CloseWrite ends the peer's half of the stream.
func (p *Peer) CloseWrite() {
	p.t.Helper()
	require.NoError(p.t, p.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

// Hangup closes the peer's socket.
func (p *Peer) Hangup() {
	p.t.Helper()
	require.NoError(p.t, p.Close())
}

// Reset breaks a TCP connection.
func (p *Peer) Reset() {
	p.t.Helper()
	require.NoError(p.t, p.Conn.(*net.TCPConn).SetLinger(0))
	p.Hangup()
}

// Verify reads len(want) bytes from r, and says where they first differ from want.
func Verify(r io.Reader, want []byte) error {
	buf := make([]byte, min(len(want), 64<<10))
	for at := 0; at < len(want); {
		n, err := r.Read(buf[:min(len(buf), len(want)-at)])
		if !bytes.Equal(buf[:n], want[at:at+n]) {
			return fmt.Errorf("from byte %d: got %.60q, want %.60q", at, buf[:n], want[at:at+n])
		}
		at += n
		if err != nil && at < len(want) {
			return fmt.Errorf("after %d of %d bytes: %w", at, len(want), err)
		}
	}
	return nil
}

var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // It never fails.
	return p
})

// Noise returns up to 16 MiB of random bytes, which differ for each seed below a
// million. They are shared, so nobody may change them.
func Noise(seed, n int) []byte { return noise()[seed : seed+n : seed+n] }
