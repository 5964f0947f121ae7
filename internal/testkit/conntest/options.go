package conntest

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

// Option is a socket option and its value.
type Option struct{ Level, Name, Value int }

// Set sets the option on a socket.
func (o Option) Set(fd uintptr) error { return setOption(syscall.SetsockoptInt, fd, o) }

// setOption is generic because a descriptor has another type on Windows.
func setOption[FD ~int | ~uintptr](set func(FD, int, int, int) error, fd uintptr, o Option) error {
	return set(FD(fd), o.Level, o.Name, o.Value)
}

// Setting returns a Control hook that sets options.
func Setting(options ...Option) func(_, _ string, c syscall.RawConn) error {
	return func(_, _ string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) {
			for _, o := range options {
				err = errors.Join(err, o.Set(fd))
			}
		})
		return errors.Join(controlErr, err)
	}
}

// Tuning is the values of the options that the library sets on TCP connections.
type Tuning struct{ NoDelay, KeepAlive, Idle, Interval int }

// DefaultTuning is what the manual promises.
var DefaultTuning = Tuning{NoDelay: 1, KeepAlive: 1, Idle: 15, Interval: 15}

// Ends is a TCP connection over IPv4, of any package.
type Ends interface {
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
}

// TuningOf reads the options of the process's own socket that has the addresses of c.
func TuningOf(t testing.TB, c Ends) Tuning {
	t.Helper()
	return tuningOf(t, c)
}
