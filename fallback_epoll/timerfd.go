//go:build linux && (amd64 || arm64)

package epoll

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timerFD ends a wait at its deadline.
//
// epoll's own timeout is in milliseconds. That of epoll_pwait2 is finer, but is
// stretched by timer slack, missing from older kernels and refused by some
// sandboxes. A timerfd has none of these faults, and stays set between waits.
type timerFD struct {
	fd  int
	set bool
	at  time.Duration
}

// jitter is how far two computations of one deadline may differ.
const jitter = 2 * time.Microsecond

func newTimerFD() (timerFD, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return timerFD{fd: fd}, os.NewSyscallError("timerfd_create", err)
}

// firesBy reports whether the timer will fire by the deadline.
func (t *timerFD) firesBy(deadline time.Duration) bool { return t.set && t.at-jitter <= deadline }

func (t *timerFD) reset(now, deadline time.Duration) error {
	t.set, t.at = true, deadline
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(deadline - now))}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(t.fd, 0, &spec, nil))
}
