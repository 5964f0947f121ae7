package http1

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// stream is the wire of one request of HTTP/2. It treats its conn as a reactor.Conn would.
type stream struct {
	parent *http2Conn
	output *pipe
	hungry chan struct{} // The loop asks for more input.
	ctx    context.Context
	end    context.CancelFunc

	// Loop only.
	conn     conn
	held     []byte
	offered  bool // conn has turned held down, or used it up.
	paused   bool
	released bool

	gathered, queued int // The bytes held for the request, and for the response.
}

// newStream returns a stream that lasts until ctx ends, or its end is called.
func (h *http2Conn) newStream(ctx context.Context) *stream {
	s := &stream{parent: h, hungry: make(chan struct{}, 1), offered: true}
	s.conn = conn{server: h.server, socket: h.socket, wire: s}
	s.output = newPipe(func() { s.post(s.drained) })
	s.ctx, s.end = context.WithCancel(ctx)
	s.post(func() { h.streams[s], s.conn.shuttingDown = struct{}{}, h.shuttingDown })
	context.AfterFunc(s.ctx, func() {
		s.output.close(net.ErrClosed)
		s.post(func() { s.release(context.Cause(s.ctx)) })
	})
	return s
}

// post drops fn only if the connection is closing, and then its OnClose releases the stream.
func (s *stream) post(fn func()) {
	_ = s.parent.handle.Do(func(socket *reactor.Conn) {
		if socket.Context().Err() == nil {
			s.call(fn)
		}
	})
}

// call keeps a handler's panic from ending the connection's other streams.
func (s *stream) call(fn func()) {
	defer func() {
		if v := recover(); v != nil {
			s.parent.server.logger.Error("http1: a handler panicked", "panic", v, "stack", string(debug.Stack()))
			s.release(fmt.Errorf("%w: %v", tasks.ErrPanic, v))
		}
	}()
	if !s.released {
		fn()
	}
}

func (s *stream) release(err error) {
	s.call(func() {
		s.released = true
		delete(s.parent.streams, s)
		s.output.close(cmp.Or(err, net.ErrClosed))
		s.count(&s.queued, 0)
		s.conn.OnClose(s.parent.socket, err)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// input returns a writer for one goroutine, which waits until conn has had each piece.
func (s *stream) input() io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		piece := append([]byte(nil), p...)
		s.post(func() {
			s.held, s.offered = append(s.held, piece...), false
			s.offer()
		})
		select {
		case <-s.hungry:
			return len(p), nil
		case <-s.ctx.Done():
			return 0, net.ErrClosed
		}
	})
}

func (s *stream) inputFailed(err error) {
	why := errCut
	if errors.Is(err, os.ErrDeadlineExceeded) {
		why = errTimeout
	}
	s.post(func() {
		if c := &s.conn; c.x != nil && s.ctx.Err() == nil {
			c.inCallback = true
			c.reject(why)
			c.leaveCallback()
		}
	})
}

func (s *stream) offer() {
	for !s.offered && !s.paused && s.output.writable() {
		used := s.conn.OnData(s.parent.socket, s.held)
		s.held = s.held[used:]
		s.offered = len(s.held) == 0 || used == 0 && !s.paused
		if s.offered {
			s.hungry <- struct{}{}
		}
	}
}

func (s *stream) drained() {
	if s.output.becomeWritable() {
		s.conn.OnDrain(s.parent.socket)
		s.offer()
	}
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.output.write(p)
	if err == nil {
		s.count(&s.queued, s.output.footprint())
	}
	return n, err
}

func (s *stream) Writable() bool { return s.output.writable() }
func (s *stream) PauseRead()     { s.paused = true }

func (s *stream) ResumeRead() {
	if x := s.conn.x; x == nil || x.progress == finished { // conn is ready for another request.
		s.output.endWith(http.NoBody)
	}
	if s.paused {
		s.paused = false
		s.post(s.offer)
	}
}

func (s *stream) SendFile(f *os.File, off, n int64) *tasks.Future[int64] {
	loop := s.parent.socket.Loop()
	file, err := reactor.HoldFile(s.ctx, f)
	if err != nil {
		err = fmt.Errorf("http1: SendFile: %w", err)
		s.Abort(err)
		return tasks.Failed[int64](loop, err)
	}
	s.output.endWith(io.NewSectionReader(file, off, n))
	return tasks.NewPromise[int64](loop).Future() // Only a failure at once is looked for.
}

func (s *stream) SetBuffered(n int) { s.count(&s.gathered, n) }

// count changes one part of what the connection holds, which the BufferBudget bounds.
func (s *stream) count(part *int, n int) {
	s.parent.buffered += n - *part
	*part = n
	s.parent.socket.SetBuffered(s.parent.buffered)
}

// The bridge keeps time, and a stream has only one request.
func (s *stream) SetTimeouts(reactor.Timeouts)         {}
func (s *stream) SetWhenUnwritable(reactor.ReadPolicy) {}

func (s *stream) CloseWrite() error { return s.Close() }
func (s *stream) Abort(err error)   { s.output.close(cmp.Or(err, reactor.ErrAborted)) }

// Close ends the response. The bridge ends the stream once it has passed that on.
func (s *stream) Close() error {
	s.output.endWith(http.NoBody)
	return nil
}
