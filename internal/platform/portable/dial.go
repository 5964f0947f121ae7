package portable

import (
	"context"
	"net"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// dial is a net.Dialer at work on a goroutine. The seam makes a socket first and connects it
// later, so the Dialer waits in its Control function from Socket until Connect.
type dial struct {
	cancel  context.CancelFunc
	made    chan syscall.RawConn
	proceed chan struct{}
	done    chan struct{}

	// Set before proceed is closed.
	controlled bool // The user has had the socket.
	options    *tcpOptions

	// Set before done is closed.
	conn net.Conn
	err  error
}

// Socket implements [selector.Streams].
func (*System) Socket(peer selector.Address) (int, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := newSocket()
	d := &dial{cancel: cancel, made: make(chan syscall.RawConn), proceed: make(chan struct{}), done: make(chan struct{})}
	go func() {
		d.conn, d.err = d.run(ctx, peer)
		cancel()
		close(d.done)
		s.notify()
	}()
	select {
	case s.raw = <-d.made:
		defaultOptions.apply(handleOf(s.raw))
		s.dial = d
		return register(s), nil
	case <-d.done:
		return 0, failure("socket", d.err)
	}
}

func (d *dial) run(ctx context.Context, peer selector.Address) (net.Conn, error) {
	sockets := 0
	dialer := net.Dialer{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) error {
		sockets++
		if sockets == 1 {
			return d.pause(ctx, raw)
		}
		// Package net tries again after connecting to itself, on a socket without the user's options.
		if d.controlled {
			return syscall.ECONNREFUSED
		}
		return nil
	}}
	address := peer.Net()
	return dialer.DialContext(ctx, address.Network(), address.String())
}

func (d *dial) pause(ctx context.Context, raw syscall.RawConn) error {
	d.made <- raw
	select {
	case <-d.proceed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// abandon returns once the socket is closed, which takes no wait for the network.
func (d *dial) abandon() {
	d.cancel()
	<-d.done
	if d.err == nil {
		_ = d.conn.Close() // Nothing was sent on it.
	}
}

// CallControl implements [selector.Streams].
func (*System) CallControl(control selector.Control, network, address string, fd int) error {
	s := lookUp(fd)
	s.dial.controlled = true
	return s.callControl(control, network, address, s.raw)
}

// Connect implements [selector.Streams]. The peer is the one that Socket was given.
func (*System) Connect(fd int, _ selector.Address) error {
	s := lookUp(fd)
	s.dial.options = optionsOf(handleOf(s.raw))
	close(s.dial.proceed)
	return nil
}

// Connected implements [selector.Streams].
func (*System) Connected(fd int) error { return lookUp(fd).connected() }

// connected takes over the connection of a dial that has succeeded.
func (s *socket) connected() error {
	d := s.dial
	if d == nil {
		return nil
	}
	select {
	case <-d.done:
	default:
		return syscall.EINPROGRESS
	}
	if d.err != nil {
		return failure("connect", d.err)
	}
	s.dial = nil
	s.own(d.conn.(netSocket))
	d.options.apply(s.handle)
	return nil
}
