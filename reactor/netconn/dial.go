package netconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/internal/endpoint/dial"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

var errHandlerReplaced = fmt.Errorf("%w: a Preface or Layer called SetHandler, which leaves no net.Conn to return", reactor.ErrConfig)

// Dialer makes connections on the loops of a Group, in turn. Any number of
// goroutines may use it at once, as long as none changes it.
type Dialer struct {
	// Group is required.
	Group *reactor.Group
	// ConnConfig applies in full, except that connections always read on while
	// unwritable. The Conn is the handler, so a Preface or Layer must not call SetHandler:
	// before OnOpen that fails the dial, and afterwards it cuts the Conn off.
	reactor.ConnConfig
}

// DialContext is [net.Dialer.DialContext] for "tcp", "tcp4", "tcp6" or "unix", and
// fits the field of that name in http.Transport. The connection is a [*Conn], and
// ctx has no effect on it once it is returned. The connect hooks of an httptrace in ctx
// run on the caller's goroutine.
func (d *Dialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	c, err := d.dial(ctx, network, addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: target(network, addr), Err: err}
	}
	return c, nil
}

func (d *Dialer) dial(ctx context.Context, network, addr string) (_ *Conn, err error) {
	cfg := d.ConnConfig
	o, err := adapt(d.Group, network, &cfg)
	if err != nil {
		return nil, err
	}
	if d.Group.InLoop() {
		return nil, tasks.ErrDeadlock
	}
	c := newConn(o)
	trace := traceOf(ctx, network)
	if trace != nil {
		ctx = dial.WithObserver(ctx, trace.add)
	}
	dialled := d.Group.Next().Dial(ctx, network, addr, handler{Conn: c}, cfg)
	if trace != nil {
		trace.follow(ctx, dialled.Done())
		defer func() { trace.finish(err) }()
	}
	opened, err := dialled.Wait(ctx)
	if err != nil {
		// The dial may succeed just as ctx ends.
		dialled.OnComplete(func(h reactor.Handle, _ error) { _ = h.Close() })
		// OpError repeats what the outer error says, and finds Timeout only on the inner.
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	if c.inner == nil {
		_ = opened.Close()
		return nil, errHandlerReplaced
	}
	return c, nil
}

// target is addr as package net reports it, or nil if it has yet to be resolved.
func target(network, addr string) net.Addr {
	if network == "unix" {
		return &net.UnixAddr{Name: addr, Net: network}
	}
	if ip, err := netip.ParseAddrPort(addr); err == nil {
		return net.TCPAddrFromAddrPort(ip)
	}
	return nil
}
