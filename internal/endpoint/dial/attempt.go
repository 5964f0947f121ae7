package dial

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/timer"
)

// minAttemptTime keeps a long list of addresses from leaving each too little time.
const minAttemptTime = 2 * time.Second

// attempt is one socket on its way to one address.
type attempt struct {
	registry.Entry
	dial    *Dial
	lane    *lane
	peer    selector.Address
	timeout *timer.Timer
}

// start leaves no socket open if it fails.
func (a *attempt) start() error {
	d := a.dial
	if d.Table.Stopping() {
		return executor.ErrShutdown
	}
	fd, err := d.Table.System.Socket(a.peer)
	if err != nil {
		return err
	}
	if err := a.connect(fd); err != nil {
		_ = d.Table.System.Close(fd)
		return err
	}
	if others := len(a.lane.rest); others > 0 {
		part := (d.Deadline - d.Core.Now()) / time.Duration(others+1)
		a.timeout = d.Core.AfterFunc(max(part, minAttemptTime), func() {
			if !a.connected() { // It may have connected while the loop was busy.
				a.fail(os.ErrDeadlineExceeded)
			}
		})
	}
	return nil
}

func (a *attempt) connect(fd int) error {
	d := a.dial
	if err := d.control(fd, a.peer); err != nil {
		return err
	}
	if a.Closed() { // The user's Control has stopped the dial.
		return d.err
	}
	if err := d.Table.System.Connect(fd, a.peer); err != nil {
		return err
	}
	return d.Table.Add(a, fd, kind(a.peer))
}

func kind(peer selector.Address) selector.Kind {
	if peer.IP.IsValid() {
		return selector.TCP
	}
	return selector.Unix
}

func (a *attempt) Flush() { a.Poll(selector.Writable) }

func (a *attempt) Complete(result *selector.Completion) {
	if result.Errno != 0 && result.Errno != syscall.ECANCELED {
		a.fail(os.NewSyscallError("poll", result.Errno))
		return
	}
	if !a.connected() {
		a.Touch()
		return
	}
	local, peer := a.addresses()
	if local == peer && peer.IP.IsValid() {
		// With nobody on a local port, the kernel may pick that very port for this end.
		a.fail(os.NewSyscallError("connect", syscall.ECONNREFUSED))
		return
	}
	a.stopTimer()
	a.dial.win(a, local, peer)
}

// connected asks the kernel. It returns a failure only once, so a failure ends the attempt here.
func (a *attempt) connected() bool {
	if a.Closed() {
		return false
	}
	err := a.dial.Table.System.Connected(a.FD())
	if err != nil && !errors.Is(err, syscall.EINPROGRESS) {
		a.fail(err)
	}
	return err == nil
}

func (a *attempt) addresses() (local, peer selector.Address) {
	sys := a.dial.Table.System
	local, _ = sys.LocalAddress(a.FD()) // It cannot fail on a socket that is open.
	if a.peer.IP.Addr().Zone() != "" {  // It may have been dialled by number.
		if named, err := sys.PeerAddress(a.FD()); err == nil {
			return local, named
		}
	}
	return local, a.peer
}

func (a *attempt) fail(err error) {
	if a.Closed() {
		return
	}
	d := a.dial
	d.observe(Step{a.peer, true, err})
	if d.err == nil && a.lane == &d.primary {
		d.err = err
	}
	a.Close()
}

func (a *attempt) Shutdown() { a.dial.Stop(executor.ErrShutdown) }

func (a *attempt) Abort(cause error) { a.dial.Stop(cause) }

func (a *attempt) Released(bool) {
	a.stopTimer()
	a.dial.advance(a.lane)
}

func (a *attempt) stopTimer() {
	if a.timeout != nil {
		a.timeout.Stop()
	}
}
