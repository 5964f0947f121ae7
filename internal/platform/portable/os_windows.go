package portable

import (
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ringloop/ringloop/internal/selector"
)

type handle = syscall.Handle

const (
	noHandle = syscall.InvalidHandle

	soReusePort     = windows.SO_REUSEADDR // Which here lets several sockets listen on one port.
	tcpKeepIdle     = windows.TCP_KEEPIDLE
	tcpKeepInterval = windows.TCP_KEEPINTVL
	tcpKeepCount    = windows.TCP_KEEPCNT

	ipPacketInfo          = windows.IP_PKTINFO
	ipv6PacketInfo        = windows.IPV6_PKTINFO
	ipv6ReceivePacketInfo = windows.IPV6_PKTINFO
	udpRunSize            = 3 // UDP_COALESCED_INFO.
)

// What package windows lacks.
const (
	fionbio = 0x8004667e
	soError = 0x1007

	pollError  = 0x1
	pollHangUp = 0x2 // Also when the peer has only ended its stream.
	pollWrite  = 0x10
	pollRead   = 0x100
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// setNonblocking has no effect on the calls of package net, which are overlapped.
func setNonblocking(h handle) {
	on, returned := uint32(1), uint32(0)
	_ = syscall.WSAIoctl(h, fionbio, &bytesOf(&on)[0], 4, nil, 0, &returned, nil, 0) // It fails only on a bad handle.
}

func receive(h handle, p []byte) (int, error) {
	var n, flags uint32
	if err := syscall.WSARecv(h, &syscall.WSABuf{Len: uint32(len(p)), Buf: &p[0]}, 1, &n, &flags, nil, nil); err != nil {
		return 0, err
	}
	if n == 0 && poll(h, selector.Failed) != 0 { // The wait for input may have taken the error.
		return 0, syscall.ECONNRESET
	}
	return int(n), nil
}

// send offers little, since Windows takes any amount while its buffer is not full.
func send(h handle, bufs [][]byte) (int, error) {
	vector, room := make([]syscall.WSABuf, 0, selector.MaxVector), 4*pieceSize
	for _, p := range bufs {
		if size := min(len(p), room); size > 0 {
			vector, room = append(vector, syscall.WSABuf{Len: uint32(size), Buf: &p[0]}), room-size
		}
	}
	var n uint32
	if err := syscall.WSASend(h, &vector[0], uint32(len(vector)), &n, 0, nil, nil); err != nil {
		return 0, err
	}
	return int(n), nil
}

// poll is [System.Ready] for a socket that is open.
func poll(h handle, want selector.Events) (events selector.Events) {
	fd := struct {
		handle        handle
		events, found int16
	}{handle: h, events: pollRead | pollWrite}
	_, _, _ = wsaPoll.Call(uintptr(unsafe.Pointer(&fd)), 1, 0) // If it fails, nothing is found.
	if fd.found&pollError != 0 {
		return want | selector.HangUp
	}
	if fd.found&(pollRead|pollHangUp) != 0 {
		events |= selector.Readable
	}
	if fd.found&pollWrite != 0 {
		events |= selector.Writable
	}
	return events & want
}

func takeError(h handle) error {
	errno, err := syscall.GetsockoptInt(h, syscall.SOL_SOCKET, soError)
	switch {
	case err != nil:
		return err
	case errno != 0:
		return syscall.Errno(errno)
	case poll(h, selector.Failed) != 0: // A reset need not show in the option.
		return syscall.ECONNRESET
	}
	return nil
}

func linger(h handle) (on bool, seconds int) {
	var l struct{ on, seconds uint16 }
	size := int32(unsafe.Sizeof(l))
	err := syscall.Getsockopt(h, syscall.SOL_SOCKET, syscall.SO_LINGER, &bytesOf(&l)[0], &size)
	return err == nil && l.on != 0, int(l.seconds)
}

// unacknowledged has no way to ask. An error would make Close wait until it times out.
func unacknowledged(handle) (int, error) { return 0, nil }

func isShutDown(handle) bool { return false }

// exportListener refuses. File would take the socket out of Go's poller, after which Accept
// ignores its deadline and could block the loop. Nor can os/exec pass a file on.
func exportListener(netSocket) (*os.File, error) {
	return nil, Unsupported("export a listener on Windows")
}

// acceptQueue has nothing to wait on.
func acceptQueue(netSocket) (*os.File, error) { return nil, nil }

type controlHeader = windows.WSACMSGHDR

const controlAlign = int(unsafe.Sizeof(uintptr(0)))

func newControlHeader(level, kind int32, size int) controlHeader {
	return controlHeader{Len: uintptr(size), Level: level, Type: kind}
}

type packetInfo4 windows.IN_PKTINFO

func sourceInfo4(local [4]byte) packetInfo4 { return packetInfo4{Addr: local} }

func (info packetInfo4) local() netip.Addr { return netip.AddrFrom4(info.Addr) }
