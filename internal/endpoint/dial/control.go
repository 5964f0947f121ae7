package dial

import (
	"syscall"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// Guard returns a hook that calls the user's, if there is one. A panic in that is
// reported and becomes its error, so that the socket is still closed.
func Guard(hook selector.Control, report func(error)) selector.Control {
	if hook == nil {
		return nil
	}
	return func(network, address string, c syscall.RawConn) (err error) {
		defer func() {
			if v := recover(); v != nil {
				err = executor.NewPanicError(v)
				report(err)
			}
		}()
		return hook(network, address, c)
	}
}

func (d *Dial) control(fd int, peer selector.Address) error {
	if d.Control == nil {
		return nil
	}
	sys := d.Table.System
	switch ip := peer.IP; {
	case !ip.IsValid():
		return sys.CallControl(d.Control, "unix", peer.Path, fd)
	case ip.Addr().Is4():
		return sys.CallControl(d.Control, "tcp4", ip.String(), fd)
	default:
		return sys.CallControl(d.Control, "tcp6", ip.String(), fd)
	}
}
