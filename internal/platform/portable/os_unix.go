//go:build unix

package portable

import (
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

type handle = int

const (
	noHandle handle = -1

	soReusePort     = unix.SO_REUSEPORT
	tcpKeepInterval = unix.TCP_KEEPINTVL
	tcpKeepCount    = unix.TCP_KEEPCNT

	ipPacketInfo          = unix.IP_PKTINFO
	ipv6PacketInfo        = unix.IPV6_PKTINFO
	ipv6ReceivePacketInfo = unix.IPV6_RECVPKTINFO
)

func seamErrno(errno syscall.Errno) syscall.Errno { return errno }

func setNonblocking(h handle) { _ = unix.SetNonblock(h, true) } // It fails only on a bad handle.

func receive(h handle, p []byte) (int, error) {
	n, _, err := unix.Recvfrom(h, p, unix.MSG_DONTWAIT)
	if n > 0 { // An error is then about the address.
		return n, nil
	}
	return 0, err
}

// send undoes what another holder of the socket may have done, since on macOS a blocking
// socket waits for room in spite of MSG_DONTWAIT.
func send(h handle, bufs [][]byte) (int, error) {
	setNonblocking(h)
	return unix.SendmsgBuffers(h, bufs, nil, nil, unix.MSG_DONTWAIT)
}

// poll is [System.Ready] for a socket that is open. It asks about each direction apart, since
// macOS reports POLLHUP as soon as a direction that was asked about has ended.
func poll(h handle, want selector.Events) selector.Events {
	fds := []unix.PollFd{{Fd: int32(h), Events: unix.POLLIN}, {Fd: int32(h), Events: unix.POLLOUT}}
	if pollNow(fds) != nil { // The call that follows will tell.
		return want &^ selector.Failed
	}
	return readiness(want, fds[0].Revents, fds[1].Revents)
}

func pollNow(fds []unix.PollFd) error {
	for {
		if _, err := unix.Poll(fds, 0); err != unix.EINTR {
			return err
		}
	}
}

// readiness combines what poll(2) has said of the input and of the output.
func readiness(want selector.Events, in, out int16) (events selector.Events) {
	if (in|out)&unix.POLLERR != 0 || in&out&unix.POLLHUP != 0 {
		return want | selector.HangUp
	}
	if in != 0 {
		events |= selector.Readable
	}
	if out != 0 {
		events |= selector.Writable
	}
	return events & want
}

func takeError(h handle) error {
	errno, err := unix.GetsockoptInt(h, unix.SOL_SOCKET, unix.SO_ERROR)
	if errno != 0 {
		return syscall.Errno(errno)
	}
	return err
}

func linger(h handle) (on bool, seconds int) {
	l, err := unix.GetsockoptLinger(h, unix.SOL_SOCKET, unix.SO_LINGER)
	return err == nil && l.Onoff != 0, int(l.Linger)
}

func exportListener(ln netSocket) (*os.File, error) { return ln.File() }

// acceptQueue returns a file to wait on, which a listener's own RawConn refuses to do.
func acceptQueue(ln netSocket) (*os.File, error) { return ln.File() }

type controlHeader = unix.Cmsghdr

var controlAlign = unix.CmsgSpace(1) - unix.CmsgSpace(0)

func newControlHeader(level, kind int32, size int) controlHeader {
	header := controlHeader{Level: level, Type: kind}
	header.SetLen(size)
	return header
}

type packetInfo4 unix.Inet4Pktinfo

func sourceInfo4(local [4]byte) packetInfo4 { return packetInfo4{Spec_dst: local} }

// local prefers the interface's address, which unlike a broadcast address can be replied from.
func (info packetInfo4) local() netip.Addr {
	if info.Spec_dst != [4]byte{} {
		return netip.AddrFrom4(info.Spec_dst)
	}
	return netip.AddrFrom4(info.Addr)
}
