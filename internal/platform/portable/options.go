package portable

import (
	"os"
	"syscall"
)

// tcpOptionNames are the options that package net sets on a TCP connection, whatever they were.
var tcpOptionNames = [...]struct{ level, name int }{
	{syscall.IPPROTO_TCP, syscall.TCP_NODELAY},
	{syscall.IPPROTO_TCP, tcpKeepIdle},
	{syscall.IPPROTO_TCP, tcpKeepInterval},
	{syscall.IPPROTO_TCP, tcpKeepCount},
	{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE},
}

// tcpOptions has a value for each of tcpOptionNames, to undo that with. A system may lack
// some of them and a Unix socket lacks most, so errors are ignored.
type tcpOptions [len(tcpOptionNames)]int

// defaultOptions are those of package net (C19).
var defaultOptions = tcpOptions{1, 15, 15, 9, 1}

func optionsOf(h handle) *tcpOptions {
	values := defaultOptions
	for i, o := range tcpOptionNames {
		if value, err := syscall.GetsockoptInt(h, o.level, o.name); err == nil {
			values[i] = value
		}
	}
	return &values
}

func (values *tcpOptions) apply(h handle) {
	for i, o := range tcpOptionNames {
		_ = syscall.SetsockoptInt(h, o.level, o.name, values[i])
	}
}

func setReusePort(h handle, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return os.NewSyscallError("setsockopt", syscall.SetsockoptInt(h, syscall.SOL_SOCKET, soReusePort, value))
}

// fillIn gives the options of an adopted listener their defaults, apart from the times of a
// keep-alive that its owner has turned on.
func (values *tcpOptions) fillIn() {
	const noDelay, keepAlive = 0, len(values) - 1
	if values[keepAlive] == 0 {
		*values = defaultOptions
	}
	values[noDelay] = 1
}
