//go:build linux

package child

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startLimit leaves time for "go run" to compile the server on one CPU.
const startLimit = 2 * time.Minute

// Server is a Process that listens on TCP or UDP. What it measures and signals is the
// process that holds the socket, not a shell or "go run" around it.
type Server struct {
	*Process
	Addr   netip.AddrPort
	pid    int
	table  string // In /proc/net.
	socket string // As openFiles names it.
}

// Serve starts c and waits until it listens on port, or on any port if that is 0.
// It looks in /proc rather than connecting, so it cannot find another's server.
func Serve(ctx context.Context, c Command, port uint16) (*Server, error) {
	p, err := Start(c)
	if err != nil {
		return nil, err
	}
	s, network := &Server{Process: p}, "tcp"
	if c.UDP {
		network = "udp"
	}
	if err := s.awaitListener(ctx, network, port); err != nil {
		p.Kill()
		return nil, err
	}
	return s, nil
}

func (s *Server) awaitListener(ctx context.Context, network string, port uint16) error {
	for start := time.Now(); time.Since(start) < startLimit; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.exited:
			return fmt.Errorf("died before it listened: %w", s.exitError())
		case <-time.After(2*time.Millisecond + time.Since(start)/20):
		}
		if s.findListener(network, port) {
			return nil
		}
	}
	return fmt.Errorf("did not listen on %s within %v%s", strings.ToUpper(network), startLimit, s.outputTail())
}

func (s *Server) findListener(network string, port uint16) bool {
	owners := socketOwners(s.group)
	if len(owners) == 0 {
		return false
	}
	for _, table := range []string{network, network + "6"} {
		for socket, addr := range listeningSockets(table) {
			if pid, ok := owners[socket]; ok && (port == 0 || port == addr.Port()) {
				s.pid, s.table, s.socket, s.Addr = pid, table, socket, addr
				return true
			}
		}
	}
	return false
}

// Kill ends the server, and waits for its port to be free for the next. The kernel
// takes a dead process's io_uring apart later, and until then its sockets stay open.
func (s *Server) Kill() {
	s.Process.Kill()
	for limit := time.Now().Add(5 * time.Second); maps.Collect(listeningSockets(s.table))[s.socket].IsValid() && time.Now().Before(limit); {
		time.Sleep(5 * time.Millisecond)
	}
}

// Signal sends the server a signal.
func (s *Server) Signal(sig syscall.Signal) error {
	return os.NewSyscallError("kill", syscall.Kill(s.pid, sig))
}

// CPU returns the user and system time of all the server's threads. The figure
// for a thread that is running can be a scheduler tick old.
func (s *Server) CPU() (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^s.pid<<3|2), &t) // As clock_getcpuclockid(3) makes it.
	return time.Duration(t.Nano()), os.NewSyscallError("clock_gettime", err)
}

// Memory returns the server's resident bytes.
func (s *Server) Memory() (int64, error) { return residentBytes(s.pid) }

// HasRing reports whether the server holds an io_uring.
func (s *Server) HasRing() bool { return mapsRing(s.pid) }
