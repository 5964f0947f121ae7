package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// maxPending bounds the calls that wait for a reply. More fail with errBusy.
const maxPending = 1024

var (
	errBusy   = errors.New("the server is behind with earlier calls")
	errRemote = errors.New("the server says")
)

// client makes calls over one connection. Once that has opened, any goroutine may
// use call. All the rest happens on the connection's loop, and needs no lock.
type client struct {
	reactor.BaseHandler
	loop   *reactor.Loop
	handle reactor.Handle

	lastID  uint64
	pending map[uint64]pendingCall
}

type pendingCall struct {
	result  *tasks.Promise[string]
	timeout *timer.Timer
}

// newClient returns a client for loop to dial with.
func newClient(loop *reactor.Loop) *client {
	return &client{loop: loop, pending: map[uint64]pendingCall{}}
}

func (cl *client) handler() reactor.Handler { return format.Handler(cl.onReply, cl) }

func (cl *client) OnOpen(c *reactor.Conn) { cl.handle = c.Handle() }

// call never blocks. If no reply comes in time, the Future fails with
// os.ErrDeadlineExceeded, and the connection carries on.
func (cl *client) call(method, arg string, timeout time.Duration) *tasks.Future[string] {
	result := tasks.NewPromise[string](cl.loop)
	err := cl.handle.Do(func(c *reactor.Conn) {
		if err := cl.start(c, method, arg, timeout, result); err != nil {
			result.Fail(err)
		}
	})
	if err != nil {
		result.Fail(err)
	}
	return result.Future()
}

func (cl *client) start(c *reactor.Conn, method, arg string, timeout time.Duration, result *tasks.Promise[string]) error {
	// A closed connection is unwritable too, but has no backlog: send tells of that.
	if len(cl.pending) == maxPending || !c.Writable() && c.Queued() > 0 {
		return errBusy
	}
	cl.lastID++
	id := cl.lastID
	if err := (message{id, method, arg}).send(c); err != nil {
		return err
	}
	cl.pending[id] = pendingCall{result, c.AfterFunc(timeout, func() { cl.finish(id, "", os.ErrDeadlineExceeded) })}
	return nil
}

func (cl *client) onReply(c *reactor.Conn, frame []byte) {
	switch m, err := parseMessage(frame); {
	case err != nil:
		c.Abort(err)
	case m.name == succeeded:
		cl.finish(m.id, m.body, nil)
	default:
		cl.finish(m.id, "", fmt.Errorf("%w: %s", errRemote, m.body))
	}
}

func (cl *client) OnClose(_ *reactor.Conn, cause error) {
	err := net.ErrClosed
	if cause != nil {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	for id := range cl.pending {
		cl.finish(id, "", err)
	}
}

// finish ignores a call that is over, as one is whose reply comes late.
func (cl *client) finish(id uint64, result string, err error) {
	call, ok := cl.pending[id]
	if !ok {
		return
	}
	delete(cl.pending, id)
	call.timeout.Stop()
	if err != nil {
		call.result.Fail(err)
	} else {
		call.result.Succeed(result)
	}
}
