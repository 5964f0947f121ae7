// Package dial connects a stream socket on a loop (C22). A Dial belongs to that
// loop; any goroutine may call the functions.
package dial

import (
	"context"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/timer"
)

// headStart is how long the first address's family is tried alone, as in package net.
const headStart = 300 * time.Millisecond

// Dial tries addresses until one connects. Those of each family go in turn, and the two
// families race.
type Dial struct {
	Table    *registry.Table
	Core     *executor.Core
	Control  selector.Control
	Observer Observer      // It may be nil.
	Deadline time.Duration // Each family divides it among its addresses. Enforcing it is up to the caller.
	// Done is called once, with a socket to take over, or with the first address's error.
	Done func(fd int, local, peer selector.Address, err error)

	primary  lane
	fallback *fallback // Nil unless there are two families.
	err      error     // The first address's, or what Stop was given.
}

// lane is the addresses of one family.
type lane struct {
	rest    []selector.Address
	current *attempt // Nil once its socket is closed or handed over.
}

// fallback is the lane that starts late.
type fallback struct {
	lane
	delay *timer.Timer
}

// Start begins with the first of addrs.
func (d *Dial) Start(addrs []selector.Address) {
	primaries, fallbacks := partition(addrs)
	d.primary.rest = primaries
	if len(fallbacks) > 0 {
		d.fallback = &fallback{lane{rest: fallbacks}, d.Core.AfterFunc(headStart, d.endHeadStart)}
	}
	d.advance(&d.primary)
}

// partition separates the addresses of the first one's family from the others.
func partition(addrs []selector.Address) (primaries, fallbacks []selector.Address) {
	if len(addrs) == 1 {
		return addrs, nil
	}
	for _, addr := range addrs {
		if addr.IP.Addr().Is4() == addrs[0].IP.Addr().Is4() {
			primaries = append(primaries, addr)
		} else {
			fallbacks = append(fallbacks, addr)
		}
	}
	return primaries, fallbacks
}

// Stop gives up. Done follows with cause once the sockets are closed. It reports
// whether there was anything to stop.
func (d *Dial) Stop(cause error) bool {
	if !d.hasSocket() {
		return false
	}
	d.err = cause
	d.abandon(cause)
	return true
}

// Connected reports whether the kernel has a connection that the loop has yet to hear of.
func (d *Dial) Connected() bool {
	return d.primary.connected() || d.fallback != nil && d.fallback.connected()
}

func (d *Dial) hasSocket() bool {
	return d.primary.current != nil || d.fallback != nil && d.fallback.current != nil
}

func (d *Dial) observe(step Step) {
	if d.Observer != nil {
		d.Observer(step)
	}
}

// advance starts on the next address of l that gets as far as connecting.
func (d *Dial) advance(l *lane) {
	for len(l.rest) > 0 {
		a := &attempt{dial: d, lane: l, peer: l.rest[0]}
		l.rest, l.current = l.rest[1:], a
		d.observe(Step{Peer: a.peer})
		err := a.start()
		if err == nil {
			return
		}
		a.fail(err)
	}
	l.current = nil
	switch {
	case d.hasSocket():
	case d.fallback != nil && len(d.fallback.rest) > 0:
		d.startFallback()
	case d.Done != nil:
		d.Done(-1, selector.Address{}, selector.Address{}, d.err)
	}
}

func (d *Dial) endHeadStart() {
	if d.primary.connected() { // While the loop was busy. It can still fail before the loop takes it.
		d.fallback.delay.Reset(headStart)
	} else {
		d.startFallback()
	}
}

func (d *Dial) startFallback() {
	d.fallback.delay.Stop()
	d.advance(&d.fallback.lane)
}

// win hands a's socket over, without waiting for the other lane's to close.
func (d *Dial) win(a *attempt, local, peer selector.Address) {
	done := d.Done
	d.Done, a.lane.current = nil, nil // The loser's release must not be taken for a failure.
	d.observe(Step{Peer: a.peer, Done: true})
	d.abandon(context.Canceled)
	done(a.Disown(), local, peer, nil)
}

func (d *Dial) abandon(cause error) {
	d.primary.abandon(cause)
	if d.fallback != nil {
		d.fallback.delay.Stop()
		d.fallback.abandon(cause)
	}
}

func (l *lane) abandon(cause error) {
	l.rest = nil
	if l.current != nil {
		l.current.fail(cause)
	}
}

func (l *lane) connected() bool { return l.current != nil && l.current.connected() }
