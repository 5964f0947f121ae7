package epoll

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm ends a wait at its deadline.
//
// epoll's own timeout is in milliseconds. That of epoll_pwait2 is finer, but is
// stretched by timer slack, missing from older kernels and refused by some
// sandboxes. A timerfd has none of these faults, and stays set between waits.
type alarm struct {
	fd  int
	set bool
	at  time.Duration
}

// jitter is how far two computations of one deadline may differ.
const jitter = 2 * time.Microsecond

func newAlarm() (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return alarm{fd: fd}, os.NewSyscallError("timerfd_create", err)
}

// covers reports whether the alarm will ring by the deadline.
func (a *alarm) covers(deadline time.Duration) bool { return a.set && a.at-jitter <= deadline }

func (a *alarm) reset(now, deadline time.Duration) error {
	a.set, a.at = true, deadline
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(deadline - now))}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(a.fd, 0, &spec, nil))
}
