package portable

import "golang.org/x/sys/unix"

const tcpKeepIdle = unix.TCP_KEEPIDLE

func unacknowledged(h handle) (int, error) { return unix.IoctlGetInt(h, unix.SIOCOUTQ) }
