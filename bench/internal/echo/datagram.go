package echo

import (
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

func echoPacket(c *reactor.PacketConn, p reactor.Packet) {
	_ = c.WriteTo(p.Data, p.From) // A full queue drops it, as a network would.
}

// widenInput asks for a large receive buffer, since Linux's default holds only
// about 256 small datagrams. The system may grant less.
func widenInput(_, _ string, c syscall.RawConn) error {
	return c.Control(func(fd uintptr) { _ = setOption(syscall.SetsockoptInt, fd, syscall.SO_RCVBUF, 4<<20) })
}

// setOption hides that a descriptor has another type on Windows.
func setOption[FD ~int | ~uintptr](set func(fd FD, level, option, value int) error, fd uintptr, option, value int) error {
	return set(FD(fd), syscall.SOL_SOCKET, option, value)
}
