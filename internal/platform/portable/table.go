package portable

import (
	"os"
	"sync"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// table gives each open socket its descriptor. The process has one, since a connection
// that one loop has accepted is served by another.
var table struct {
	sync.RWMutex
	sockets []*socket
	free    []int
}

// register returns the descriptor for a new socket.
func register(s *socket) (fd int) {
	table.Lock()
	defer table.Unlock()
	if last := len(table.free) - 1; last >= 0 {
		fd, table.free = table.free[last], table.free[:last]
		table.sockets[fd] = s
		return fd
	}
	table.sockets = append(table.sockets, s)
	return len(table.sockets) - 1
}

// lookUp returns the socket of a descriptor that is open.
func lookUp(fd int) *socket {
	table.RLock()
	defer table.RUnlock()
	return table.sockets[fd]
}

// unregister frees a descriptor and returns its socket, or nil if it was not open.
func unregister(fd int) (s *socket) {
	table.Lock()
	defer table.Unlock()
	if fd >= 0 && fd < len(table.sockets) && table.sockets[fd] != nil {
		s, table.sockets[fd] = table.sockets[fd], nil
		table.free = append(table.free, fd)
	}
	return s
}

// Native implements [selector.Descriptors].
func (*System) Native(fd int) uintptr { return uintptr(handleOf(lookUp(fd).raw)) }

// Ready implements [selector.Descriptors].
func (*System) Ready(fd int, want selector.Events) selector.Events { return lookUp(fd).ready(want) }

// Close implements [selector.Descriptors].
func (*System) Close(fd int) error {
	s := unregister(fd)
	if s == nil {
		return os.NewSyscallError("close", syscall.EBADF)
	}
	return s.close()
}
