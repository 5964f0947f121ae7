package portable

import "golang.org/x/sys/unix"

const (
	tcpKeepIdle = unix.TCP_KEEPIDLE
	udpRunSize  = unix.UDP_GRO
)

func unacknowledged(h handle) (int, error) { return unix.IoctlGetInt(h, unix.SIOCOUTQ) }

// isShutDown reports whether somebody has shut a listener down, which only Linux allows.
func isShutDown(h handle) bool {
	fds := []unix.PollFd{{Fd: int32(h), Events: unix.POLLRDHUP}}
	return pollNow(fds) == nil && fds[0].Revents != 0
}
