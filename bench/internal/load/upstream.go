//go:build linux

package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Upstream is where a relay under test connects to. The threads of a Generator echo
// what arrives there, so that work counts as the load's.
type Upstream struct {
	addr     string
	listener *os.File
	fd       int
}

// ListenUpstream opens an Upstream on HOST:PORT.
func ListenUpstream(addr string) (*Upstream, error) {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the upstream: %w", err)
	}
	defer func() { _ = ln.Close() }() // File is a duplicate.
	u := &Upstream{addr: ln.Addr().String()}
	u.listener, err = ln.(*net.TCPListener).File()
	if err != nil {
		return nil, fmt.Errorf("the upstream: %w", err)
	}
	u.fd = int(u.listener.Fd())
	if err := errors.Join(unix.SetNonblock(u.fd, true), tuneStream(u.fd)); err != nil { // Connections inherit the options.
		u.Close()
		return nil, fmt.Errorf("the upstream: %w", err)
	}
	return u, nil
}

// Addr returns its HOST:PORT.
func (u *Upstream) Addr() string { return u.addr }

// Close stops listening, after the Generator's Close. It does nothing if u is nil.
func (u *Upstream) Close() {
	if u != nil {
		_ = u.listener.Close()
	}
}

// accept takes one connection from the relay, unless another worker has it.
func (w *worker) accept() error {
	fd, _, err := unix.Accept4(w.cfg.Upstream.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNABORTED) {
		return nil
	} else if err != nil {
		return fmt.Errorf("the upstream: accept: %w", err)
	}
	w.relayed[int32(fd)] = &socket{fd: fd}
	return w.watch(fd, streamEvents, upstreamSource, int32(fd))
}

// echoUpstream answers on a connection from the relay. Its end is no error, as it may be a
// health check, and a client that it cuts off will notice.
func (w *worker) echoUpstream(fd int32, events uint32) error {
	s := w.relayed[fd]
	err := s.handleEvents(events)
	for err == nil {
		var n int
		n, err = s.Read(w.buffer)
		if err == nil {
			w.echoed += int64(n)
			_, err = s.Write(w.buffer[:n])
		}
		if len(s.backlog) > w.cfg.Size*w.cfg.Pipeline {
			return errors.New("the relay sent its upstream more than a client had sent")
		}
	}
	if !errors.Is(err, errDrained) {
		s.close()
		delete(w.relayed, fd)
	}
	return nil
}

// awaitOthers keeps a worker that has finished echoing, since the requests of any
// other may come to its part of the upstream.
func (g *Generator) awaitOthers(ctx context.Context, w *worker) (err error) {
	if g.shared.working.Add(-1) == 0 {
		for _, other := range g.workers {
			err = errors.Join(err, other.wakeIn(0))
		}
	}
	for err == nil && g.shared.working.Load() > 0 {
		err = w.waitOnce(ctx, leaveEmpty)
	}
	return err
}

// checkRelayed catches a server that answers by itself.
func (g *Generator) checkRelayed() error {
	if g.cfg.Protocol != Relay {
		return nil
	}
	var answered, echoed int64
	for _, w := range g.workers {
		answered += w.answered() * int64(g.cfg.Size)
		echoed += w.echoed
	}
	if echoed < answered {
		return fmt.Errorf("the server does not relay: it answered %d bytes, and its upstream %s got %d", answered, g.cfg.Upstream.addr, echoed)
	}
	return nil
}
