package websocket

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// maxResponse bounds the head of the server's response, with any interim ones before it.
const maxResponse = 64 << 10

// Dial opens a WebSocket to a ws or wss URL, and serves it on l with h. It follows no redirect,
// and uses no proxy. A user and password in the URL are sent as basic authentication.
//
// Any goroutine may call Dial, and it never blocks. The Future succeeds just after OnOpen, and from
// then on ctx no longer matters. If it fails or is cancelled, h is never called. A response that
// opens no WebSocket gives [ErrHandshake], and a [*StatusError] if its status is the reason.
func Dial(ctx context.Context, l *reactor.Loop, url string, h Handler, cfg DialConfig) *tasks.Future[Handle] {
	call, err := newCall(url, &cfg)
	if err == nil && isNil(h) {
		err = errNilHandler
	}
	if err != nil {
		return tasks.Failed[Handle](l, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &dialling{ctx: ctx, call: call, handler: h, promise: tasks.NewPromise[Handle](l)}
	d.promise.Future().OnComplete(func(Handle, error) { cancel() })
	l.Dial(ctx, "tcp", call.addr, d, call.conn).OnComplete(func(_ reactor.Handle, err error) {
		if err != nil {
			d.promise.Fail(err)
		}
	})
	return d.promise.Future()
}

// dialling is the handler of a client's connection until the handshake is done.
type dialling struct {
	reactor.BaseHandler
	ctx     context.Context
	call    *call
	handler Handler
	promise *tasks.Promise[Handle]

	// The rest belongs to the loop.
	timeout *timer.Timer
	unwatch func() bool
	interim int // The size of the interim responses so far.
	opened  bool
}

func (d *dialling) OnOpen(transport *reactor.Conn) {
	handle, limit := transport.Handle(), cmp.Or(d.call.conn.HandshakeTimeout, 10*time.Second)
	d.unwatch = context.AfterFunc(d.ctx, func() { _ = handle.Do(d.cancelled) }) // It refuses only once closed.
	d.timeout = transport.AfterFunc(limit, func() {
		transport.Abort(fmt.Errorf("no response within %v: %w", limit, os.ErrDeadlineExceeded))
	})
	transport.Write(d.call.request)
}

func (d *dialling) cancelled(transport *reactor.Conn) {
	if !d.opened {
		transport.Abort(d.ctx.Err())
	}
}

func (d *dialling) OnData(transport *reactor.Conn, in []byte) int {
	const headEnd = "\r\n\r\n"
	room, searched := maxResponse-d.interim, transport.Mark()
	in = in[:min(len(in), room)]
	i := bytes.Index(in[searched:], []byte(headEnd))
	if i < 0 {
		if len(in) == room {
			transport.Abort(fmt.Errorf("%w: the response's head is over %d bytes", ErrHandshake, maxResponse))
		}
		transport.SetMark(max(len(in)-len(headEnd), 0))
		return 0
	}
	head := in[:searched+i+len(headEnd)]
	switch t, err := d.call.checkResponse(head); {
	case err != nil:
		transport.Abort(err)
	case t == nil:
		d.interim += len(head)
	case d.ctx.Err() != nil || !d.promise.SetUncancellable():
		transport.Abort(cmp.Or(d.ctx.Err(), context.Canceled))
	default:
		d.open(transport, newConn(d.handler, t))
	}
	return len(head)
}

func (d *dialling) open(transport *reactor.Conn, conn *events) {
	d.opened = true
	d.unwatch()
	d.timeout.Stop()
	transport.SetHandler(conn)
	defer d.promise.Succeed(Handle{(*Conn)(conn), transport.Handle()}) // Even if OnOpen panics.
	conn.OnOpen(transport)
}

func (*dialling) OnEOF(transport *reactor.Conn, _ []byte) {
	transport.Abort(fmt.Errorf("%w: %w", ErrHandshake, io.ErrUnexpectedEOF))
}

func (*dialling) OnShutdown(transport *reactor.Conn) { transport.Abort(tasks.ErrShutdown) }

func (d *dialling) OnClose(_ *reactor.Conn, err error) {
	d.promise.Fail(fmt.Errorf("websocket: dial %s: %w", d.call.addr, cmp.Or(err, io.ErrUnexpectedEOF)))
}
