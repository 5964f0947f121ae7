package portable

import "golang.org/x/sys/unix"

const (
	tcpKeepIdle = unix.TCP_KEEPALIVE
	udpRunSize  = -1 // It has no such control message.
)

func unacknowledged(h handle) (int, error) {
	return unix.GetsockoptInt(h, unix.SOL_SOCKET, unix.SO_NWRITE)
}

func isShutDown(handle) bool { return false }
