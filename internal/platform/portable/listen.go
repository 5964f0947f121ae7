package portable

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenStream implements [selector.Listeners].
func (s *System) ListenStream(network, address string, options selector.ListenOptions) (fds []int, bound net.Addr, err error) {
	fds, err = s.openAll(options.Sockets, func(sock *socket) error {
		config := net.ListenConfig{KeepAlive: -1, Control: func(network, address string, raw syscall.RawConn) error {
			defaultOptions.apply(handleOf(raw))
			return sock.beforeBind(options, network, address, raw)
		}}
		config.SetMultipathTCP(false) // It passes only some options on to connections.
		ln, err := config.Listen(context.Background(), network, address)
		if err != nil {
			return err
		}
		bound, address = ln.Addr(), ln.Addr().String() // The first one settles the port, if it was zero.
		if err := sock.ownListener(ln.(netSocket)); err != nil {
			return err
		}
		keepFile(ln)
		return nil
	})
	return fds, bound, err
}

// openAll returns the descriptors of n new sockets, or leaves none open.
func (s *System) openAll(n int, bind func(*socket) error) (fds []int, err error) {
	for range n {
		sock := newSocket()
		if err := bind(sock); err != nil {
			for _, fd := range fds {
				_ = s.Close(fd) // Nobody has used it.
			}
			return nil, translate(err)
		}
		fds = append(fds, register(sock))
	}
	return fds, nil
}

func (s *socket) beforeBind(options selector.ListenOptions, network, address string, raw syscall.RawConn) error {
	if options.ReusePort {
		if err := setReusePort(handleOf(raw), true); err != nil {
			return err
		}
	}
	return s.callControl(options.Control, network, address, raw)
}

// ownListener closes ln if it fails.
func (s *socket) ownListener(ln netSocket) (err error) {
	s.own(ln)
	s.options = optionsOf(s.handle)
	s.queue, err = acceptQueue(ln)
	if err != nil {
		return errors.Join(err, ln.Close())
	}
	return nil
}

// keepFile stops a Unix listener from removing its file when it is closed.
func keepFile(ln net.Listener) {
	if ln, ok := ln.(*net.UnixListener); ok {
		ln.SetUnlinkOnClose(false)
	}
}

// AdoptListener implements [selector.Listeners]. Accept sets the options.
func (*System) AdoptListener(ln net.Listener) (fd int, tune func(fd int) error, err error) {
	theirs, ok := ln.(netSocket)
	if network := ln.Addr().Network(); !ok || network != "tcp" && network != "unix" {
		return 0, nil, fmt.Errorf("%T on %s has no stream socket to duplicate: %w", ln, network, errors.ErrUnsupported)
	}
	ours, err := duplicate(theirs, net.FileListener)
	if err != nil {
		return 0, nil, err
	}
	s := newSocket()
	if err := s.ownListener(ours); err != nil {
		return 0, nil, err
	}
	s.options.fillIn()
	keepFile(ln)
	_ = ln.Close() // Only its own descriptor.
	return register(s), nil, nil
}

// ExportListener implements [selector.Listeners].
func (*System) ExportListener(fd int, _ string) (*os.File, error) {
	return exportListener(lookUp(fd).net)
}

// Accept implements [selector.Listeners].
func (*System) Accept(listener int, shared bool) (int, selector.Address, error) {
	ln := lookUp(listener)
	if shared {
		setNonblocking(ln.handle)
	}
	var conn net.Conn
	err := ln.whenReady(selector.Readable, func() (err error) {
		conn, err = ln.net.(net.Listener).Accept()
		return err
	})
	if shared && errors.Is(err, syscall.EAGAIN) && isShutDown(ln.handle) {
		err = syscall.EINVAL // As TCP says. A Unix socket would stay ready for ever.
	}
	if err != nil {
		return 0, selector.Address{}, failure("accept", err)
	}
	s := open(conn.(netSocket))
	ln.options.apply(s.handle)
	peer, _ := s.address(net.Conn.RemoteAddr) // A socket too broken to tell will say so when it is read.
	return register(s), peer, nil
}
