package http1

import (
	"bytes"
	"io"
	"net"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// maxHasty is the most that Write leaves with the loop without waiting.
const maxHasty = 32 << 10

// Write does not wait for the kernel to have a small response, which would cost a second trip to the
// loop. Nothing is lost by that, since the loop does the closing.
func (l *loan) Write(p []byte) (int, error) {
	if !l.claimOutput(p) {
		return 0, net.ErrClosed
	}
	if len(p) <= maxHasty && !l.hijacked.Load() && !l.writesTimed.Load() && l.handle.TrySend(p) == nil {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func (l *loan) SetWriteDeadline(t time.Time) error {
	l.writesTimed.Store(!t.IsZero())
	return l.Conn.SetWriteDeadline(t)
}

// claimOutput reports whether p may be sent, and notes what the client will then have seen.
func (l *loan) claimOutput(p []byte) bool {
	for {
		was, next := l.output.Load(), answered
		if was != answered && isInterim(p) {
			next = informed
		}
		if was == barred || l.output.CompareAndSwap(was, next) {
			return was != barred
		}
	}
}

func isInterim(response []byte) bool {
	status := response[min(len(response), len(http11+" ")):]
	return bytes.HasPrefix(status, []byte("1")) && !bytes.HasPrefix(status, []byte("101"))
}

// Close leaves the closing to the loop, which knows whether the client may still be sending.
func (l *loan) Close() error {
	if l.hijacked.Load() {
		return l.Conn.Close()
	}
	l.onLoop(func(*reactor.Conn) { l.returned(false) })
	return nil
}

// CloseWrite is how net/http begins to close with a body unread.
func (l *loan) CloseWrite() error {
	if l.hijacked.Load() {
		return l.Conn.CloseWrite()
	}
	return l.Close()
}

// ReadFrom is how net/http sends a file, even if it could not send the head.
func (l *loan) ReadFrom(r io.Reader) (int64, error) {
	if !l.claimOutput(nil) {
		return 0, net.ErrClosed
	}
	return l.Conn.ReadFrom(r)
}
