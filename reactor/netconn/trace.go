package netconn

import (
	"context"
	"net"
	"net/http/httptrace"
	"slices"
	"sync"

	"github.com/ringloop/ringloop/internal/endpoint/dial"
)

// connectTrace carries the steps of a dial from its loop to the goroutine that waits
// for it, which calls httptrace's hooks. Those may block.
type connectTrace struct {
	hooks   *httptrace.ClientTrace
	network string
	trying  []net.Addr // Have had ConnectStart, and no ConnectDone. At most one of each family.

	mu    sync.Mutex
	steps []dial.Step // Two for each address.
	added chan struct{}
}

// traceOf returns nil unless ctx asks to hear of connects.
func traceOf(ctx context.Context, network string) *connectTrace {
	hooks := httptrace.ContextClientTrace(ctx)
	if hooks == nil || hooks.ConnectStart == nil && hooks.ConnectDone == nil {
		return nil
	}
	return &connectTrace{hooks: hooks, network: network, added: make(chan struct{}, 1)}
}

func (t *connectTrace) add(step dial.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, step)
	select {
	case t.added <- struct{}{}:
	default:
	}
}

// follow calls the hooks for each step until the dial or ctx is done.
func (t *connectTrace) follow(ctx context.Context, done <-chan struct{}) {
	for over := false; !over; t.callHooks() {
		select {
		case <-t.added:
		case <-done:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
}

func (t *connectTrace) callHooks() {
	t.mu.Lock()
	steps := t.steps
	t.steps = nil
	t.mu.Unlock()
	for _, step := range steps {
		if step.Done {
			t.connectDone(t.peerOf(step), step.Err)
		} else {
			t.connectStart(t.peerOf(step))
		}
	}
}

func (t *connectTrace) peerOf(step dial.Step) net.Addr {
	if step.Peer.IP.IsValid() {
		return net.TCPAddrFromAddrPort(step.Peer.IP)
	}
	return &net.UnixAddr{Net: t.network, Name: step.Peer.Path}
}

// finish takes the dial's outcome, which ends the attempts that its context cut short.
func (t *connectTrace) finish(err error) {
	t.callHooks()
	for len(t.trying) > 0 {
		t.connectDone(t.trying[0], err)
	}
}

func (t *connectTrace) connectStart(peer net.Addr) {
	t.trying = append(t.trying, peer)
	if t.hooks.ConnectStart != nil {
		t.hooks.ConnectStart(t.network, peer.String())
	}
}

func (t *connectTrace) connectDone(peer net.Addr, err error) {
	t.trying = slices.DeleteFunc(t.trying, func(a net.Addr) bool { return a.String() == peer.String() })
	if err != nil {
		err = &net.OpError{Op: "dial", Net: t.network, Addr: peer, Err: err}
	}
	if t.hooks.ConnectDone != nil {
		t.hooks.ConnectDone(t.network, peer.String(), err)
	}
}
