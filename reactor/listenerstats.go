package reactor

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/ringloop/ringloop/tasks"
)

// ListenerStats is a snapshot of a Listener. In each one, Accepted is the sum of Open and
// all of Closed. It is the caller's to keep, and encodes as JSON.
type ListenerStats struct {
	Accepted uint64
	Open     int // As MaxConns counts them: from the accept, so before OnOpen too.
	Closed   CloseCounts
}

// CloseCounts tells how many connections have ended, by cause. It goes by the error alone,
// whoever supplied that, and counts each connection in the first field that matches.
type CloseCounts struct {
	Orderly      uint64 // No error, or a Preface that called Close.
	Shutdown     uint64 // [tasks.ErrShutdown]: ended by a Drain or a loop's shutdown, not by OnShutdown.
	Detached     uint64 // [ErrDetached].
	BufferBudget uint64 // [ErrBufferBudget].
	Panic        uint64 // [tasks.ErrPanic].
	Preface      uint64 // [ErrPreface]: one that failed or was too slow.
	Handshake    uint64 // [ErrHandshake]: likewise, and for StartTLS too.
	Limit        uint64 // [ErrInputFull] or [ErrOutputFull].
	Timeout      uint64 // [os.ErrDeadlineExceeded].
	Network      uint64 // A reset or other socket error, a TLS alert, or [io.ErrUnexpectedEOF].
	Other        uint64 // Mostly the handler's own, from Abort or CloseWithError.
}

// Stats returns a snapshot, in which a connection counts as closed from just before its
// OnClose. It never waits for a loop. Any goroutine may call it.
func (ln *Listener) Stats() ListenerStats {
	ln.tally.mu.Lock()
	defer ln.tally.mu.Unlock()
	return ln.tally.stats
}

// tally keeps a listener's figures under one lock, so that they always add up.
type tally struct {
	mu    sync.Mutex
	stats ListenerStats
}

func (t *tally) accepted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Accepted++
	t.stats.Open++
}

func (t *tally) ended(err error) {
	count := &t.stats.Closed.Other
	defer func() { // The methods of a user's error may block or panic.
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stats.Open--
		*count++
	}()
	count = t.stats.Closed.fieldFor(err)
}

func (c *CloseCounts) fieldFor(err error) *uint64 {
	switch {
	case err == nil:
		return &c.Orderly
	case isBareErrno(err): // A reset is common, and each errors.Is below would unwrap it again.
		return &c.Network
	case errors.Is(err, tasks.ErrShutdown):
		return &c.Shutdown
	case errors.Is(err, ErrDetached):
		return &c.Detached
	case errors.Is(err, ErrBufferBudget):
		return &c.BufferBudget
	case errors.Is(err, tasks.ErrPanic):
		return &c.Panic
	case errors.Is(err, ErrPreface):
		return &c.Preface
	case errors.Is(err, ErrHandshake):
		return &c.Handshake
	case errors.Is(err, ErrInputFull), errors.Is(err, ErrOutputFull):
		return &c.Limit
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &c.Timeout
	case fromNetwork(err):
		return &c.Network
	}
	return &c.Other
}

// isBareErrno reports whether err is the failure of a system call, and wraps nothing else.
//
//nolint:errorlint // Any other wrapper may match an earlier cause.
func isBareErrno(err error) bool {
	if call, _ := err.(*os.SyscallError); call != nil {
		err = call.Err
	}
	_, is := err.(syscall.Errno)
	return is
}

func fromNetwork(err error) bool {
	_, socket := errors.AsType[syscall.Errno](err)
	_, alert := errors.AsType[*net.OpError](err) // So crypto/tls wraps one, sent or received.
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return socket || alert || notTLS || errors.Is(err, io.ErrUnexpectedEOF)
}
