package portable

import (
	"cmp"
	"errors"
	"net"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// callControl calls the user's function, which may be nil, on what is to become s.
func (s *socket) callControl(control selector.Control, network, address string, raw syscall.RawConn) error {
	if control == nil {
		return nil
	}
	defer setNonblocking(handleOf(raw)) // The function may have called os.File.Fd.
	return control(network, address, loan{s, raw})
}

// loan is the RawConn of a Control function, which may keep it for any goroutine to use.
type loan struct {
	socket *socket
	raw    syscall.RawConn
}

func (l loan) Control(f func(fd uintptr)) error {
	l.socket.lent.RLock()
	defer l.socket.lent.RUnlock()
	select {
	case <-l.socket.closed:
		return net.ErrClosed
	default:
		return l.raw.Control(f)
	}
}

// Read calls f once. Waiting for the socket is the loop's business.
func (l loan) Read(f func(fd uintptr) (done bool)) error { return l.callOnce(f) }

func (l loan) Write(f func(fd uintptr) (done bool)) error { return l.callOnce(f) }

func (l loan) callOnce(f func(fd uintptr) (done bool)) (err error) {
	refusal := l.Control(func(fd uintptr) {
		if !f(fd) {
			err = errors.ErrUnsupported
		}
	})
	return cmp.Or(refusal, err)
}
