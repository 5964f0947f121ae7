package reactor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/internal/endpoint/dial"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// Dial connects to addr and serves the connection on l with h. The network is
// "tcp", "tcp4", "tcp6" or "unix", and addr is as in [net.Dial]. A host name is
// looked up off the loop, and its addresses are tried in turn. If there are both IPv6
// and IPv4 ones, the two families race, and that of the first has 300 ms head start.
//
// Any goroutine may call Dial, and it never blocks. The Future succeeds just after
// OnOpen, and from then on ctx no longer matters. If it fails or is cancelled, h is
// never called.
func (l *Loop) Dial(ctx context.Context, network, addr string, h Handler, cfg ConnConfig) *tasks.Future[Handle] {
	d := &dialling{loop: l, network: network, addr: addr, handler: h, promise: tasks.NewPromise[Handle](l)}
	var err error
	d.settings, err = cfg.settings(h, true)
	if err := cmp.Or(err, checkStreamNetwork(network), ctx.Err()); err != nil {
		d.fail(err)
		return d.promise.Future()
	}
	if cfg.TLS != nil && cfg.TLS.ServerName == "" {
		d.settings.TLS = cfg.TLS.Clone()
		d.settings.TLS.ServerName, _, _ = net.SplitHostPort(addr)
	}
	d.socket = dial.Dial{
		Table: l.table, Core: l.core, Control: dial.Guard(cfg.Control, l.core.Report), Done: d.connected,
		Observer: dial.ObserverOf(ctx),
	}
	timeout := cmp.Or(cfg.DialTimeout, 30*time.Second)
	if !l.core.Post(func() { d.start(ctx, timeout) }) {
		d.fail(tasks.ErrShutdown)
	}
	return d.promise.Future()
}

// connectedGrace is the time that a dial gets when its timeout finds it just connected.
const connectedGrace = 100 * time.Millisecond

// dialling is a Dial under way.
type dialling struct {
	loop          *Loop
	network, addr string
	handler       Handler
	settings      *settings
	promise       *tasks.Promise[Handle]

	// The rest belongs to the loop.
	ctx    context.Context
	socket dial.Dial
	conn   *Conn // Set once the socket has connected.
	opened bool

	timeout *timer.Timer
	due     time.Duration // On the attentive clock.
}

func (d *dialling) start(ctx context.Context, timeout time.Duration) {
	core, future := d.loop.core, d.promise.Future()
	d.ctx = ctx
	if ctx.Err() != nil || future.IsDone() {
		d.stop(ctx.Err())
		return
	}
	unwatch := context.AfterFunc(ctx, func() { core.Post(func() { d.stop(ctx.Err()) }) })
	d.timeout, d.due = core.AfterFunc(timeout, d.expire), deadline.After(d.loop.core.AttentiveNow(), timeout)
	d.socket.Deadline = deadline.After(core.Now(), timeout)
	if at, ok := ctx.Deadline(); ok { // Or the first address could use up all of the context's time.
		d.socket.Deadline = min(d.socket.Deadline, deadline.After(core.Now(), time.Until(at)))
	}
	future.OnComplete(func(_ Handle, err error) {
		unwatch()
		if d.loop.InLoop() { // Otherwise it has terminated, and all is over.
			d.timeout.Stop()
			d.stop(err)
			d.ctx, d.socket.Observer = context.Background(), nil // A stopped timer can keep d alive.
		}
	})
	if addr, ok := dial.Literal(d.network, d.addr); ok {
		d.socket.Start([]selector.Address{addr})
	} else {
		d.resolve(ctx)
	}
}

// expire fails the dial, unless the delay is the loop's own.
func (d *dialling) expire() {
	switch left := d.due - d.loop.core.AttentiveNow(); {
	case left > 0:
		d.timeout.Reset(left)
	case d.socket.Connected():
		d.timeout.Reset(connectedGrace)
	default:
		d.stop(os.ErrDeadlineExceeded)
	}
}

func (d *dialling) resolve(ctx context.Context) {
	core, future := d.loop.core, d.promise.Future()
	ctx, cancel := context.WithCancel(ctx)
	unhook, err := d.loop.OnShutdown(func() { d.stop(tasks.ErrShutdown) })
	if err != nil {
		cancel()
		d.stop(err)
		return
	}
	future.OnComplete(func(Handle, error) {
		cancel()
		unhook()
	})
	go func() {
		addrs, err := dial.Resolve(ctx, d.network, d.addr)
		if err != nil {
			d.fail(err)
		} else if !core.Post(func() { d.resolved(addrs) }) {
			d.fail(tasks.ErrShutdown)
		}
	}()
}

func (d *dialling) resolved(addrs []selector.Address) {
	if !d.promise.Future().IsDone() {
		d.socket.Start(addrs)
	}
}

// stop gives up at whatever stage the dial has reached. The Future fails only once
// its sockets are closed.
func (d *dialling) stop(cause error) {
	switch {
	case d.opened:
	case d.conn != nil:
		d.conn.stream.Abort(cause)
	case !d.socket.Stop(cause):
		d.fail(cause)
	}
}

func (d *dialling) connected(fd int, local, peer selector.Address, err error) {
	if err != nil {
		d.fail(err)
		return
	}
	d.conn = d.loop.newConn(d.handler, d.settings, nil, local, peer)
	d.conn.start(fd, dialEvents{promisedEvents{events{d.conn}, d.promise, d.fail}, d})
}

func (d *dialling) fail(err error) {
	d.promise.Fail(fmt.Errorf("ringloop: dial %s %s: %w", d.network, d.addr, err))
}

// dialEvents lets a dial be cancelled until OnOpen.
type dialEvents struct {
	promisedEvents
	d *dialling
}

// Ready settles the race with cancellation, before the handler is involved.
func (e dialEvents) Ready() bool {
	d := e.d
	if err := d.ctx.Err(); err != nil {
		d.stop(err)
		return false
	}
	d.opened = d.promise.SetUncancellable()
	return d.opened
}
