//go:build linux && (amd64 || arm64)

package system

import "golang.org/x/sys/unix"

// sendReportingReset calls send, which is a splice or a sendfile of n bytes to fd.
//
// Such a call that meets a reset after some bytes takes the socket's error, and returns only the
// count. What is left, EPIPE and an end of input, would pass for a peer that had finished.
func sendReportingReset(fd, n int, send func() (int, unix.Errno)) (int, unix.Errno) {
	wasOpen := hangups(fd) == 0
	sent, errno := send()
	if wasOpen && 0 < sent && sent < n && hangups(fd)&(unix.POLLHUP|unix.POLLERR) == unix.POLLHUP {
		errno = unix.ECONNRESET
	}
	return sent, errno
}

// hangups returns which of POLLRDHUP, POLLHUP and POLLERR hold for a socket.
func hangups(fd int) int16 {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	_ = PollNow(fds[:]) // If it fails, none is known.
	return fds[0].Revents
}
