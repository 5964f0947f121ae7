//go:build linux

package sandbox

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
)

const loops = 4

var refusals = []struct {
	step  string
	call  uint32
	errno unix.Errno
}{
	{"io_uring_setup", unix.SYS_IO_URING_SETUP, unix.EPERM},
	{"io_uring_setup", unix.SYS_IO_URING_SETUP, unix.ENOSYS},
	{"io_uring_register", unix.SYS_IO_URING_REGISTER, unix.EPERM},
	{"io_uring_enter", unix.SYS_IO_URING_ENTER, unix.EPERM},
	{"io_uring_enter", unix.SYS_IO_URING_ENTER, unix.ENOSYS},
	{"io_uring_enter", unix.SYS_IO_URING_ENTER, unix.EAGAIN},
}

func TestRefusedIOURingMeansEpollOrAnError(t *testing.T) {
	for _, r := range refusals {
		t.Run(r.step+"_"+unix.ErrnoName(r.errno), func(t *testing.T) {
			inChild(t, func() {
				if r.call != unix.SYS_IO_URING_SETUP {
					backends.Require(t, reactor.IOURing)
				}
				refuse(t, r.call, r.errno)
				checkLeaks(t)
				explains(t, ring.Probe(), r.step, r.errno)

				_, err := reactor.NewGroup(reactor.Config{Backend: reactor.IOURing, Loops: loops})
				explains(t, err, r.step, r.errno)

				g := backends.Group(t, reactor.Config{Loops: loops, OnError: func(error) {}})
				addr := listen(t, g)
				fellBack(t, g, r.step, r.errno)
				echoes(t, addr)

				_, err = g.Rebuild(reactor.IOURing).Wait(t.Context()) // L14: the old selector stays.
				explains(t, err, r.step, r.errno)
				echoes(t, addr)
			})
		})
	}
}

func TestAutoFailsRatherThanTakePortable(t *testing.T) {
	inChild(t, func() {
		checkLeaks(t) // First, as it has the runtime open its own poller.
		refuse(t, unix.SYS_IO_URING_SETUP, unix.EPERM)
		refuse(t, unix.SYS_EPOLL_CREATE1, unix.EPERM)
		_, err := reactor.NewGroup(reactor.Config{Loops: loops})
		require.ErrorIs(t, err, unix.EPERM)
		echoes(t, listen(t, backends.Group(t, reactor.Config{Backend: reactor.Portable, Loops: loops})))
	})
}

func TestMemoryRunsOutAtTheThirdOfFourRings(t *testing.T) {
	for _, b := range []reactor.Backend{reactor.Auto, reactor.IOURing} {
		t.Run(b.String(), func(t *testing.T) {
			inChild(t, func() {
				backends.Require(t, reactor.IOURing)
				refuseOnce(t, unix.SYS_IO_URING_SETUP, 3, unix.ENOMEM)
				checkLeaks(t)
				if cfg := (reactor.Config{Backend: b, Loops: loops}); b == reactor.IOURing {
					_, err := reactor.NewGroup(cfg)
					explains(t, err, "io_uring_setup", unix.ENOMEM)
				} else {
					g := backends.Group(t, cfg)
					fellBack(t, g, "io_uring_setup", unix.ENOMEM)
					echoes(t, listen(t, g))
				}
				for _, target := range testkit.Descriptors(t) {
					require.NotContains(t, target, "io_uring", "a ring that did start is still open")
				}
			})
		})
	}
}

func TestEpollNeedsNoEpollPwait2(t *testing.T) {
	inChild(t, func() {
		filter(t, unix.SYS_EPOLL_PWAIT2, unix.SECCOMP_RET_KILL_PROCESS, 0) // Even a probe would fail the test.
		checkLeaks(t)
		g := backends.Group(t, reactor.Config{Backend: reactor.Epoll, Loops: loops})
		echoes(t, listen(t, g))
		runsTimers(t, g)
	})
}

func TestUnprivilegedUserGetsIOURing(t *testing.T) {
	inChild(t, func() {
		dropPrivileges(t)
		backends.Require(t, reactor.IOURing)
		checkLeaks(t)
		g := backends.Group(t, reactor.Config{Loops: loops})
		b, why := g.Backend()
		require.Equal(t, reactor.IOURing, b, why)
		echoes(t, listen(t, g))
	})
}

func TestUserWhoMayLockNoMemoryIsServed(t *testing.T) {
	inChild(t, func() {
		backends.Require(t, reactor.IOURing)
		dropPrivileges(t)
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{}))
		checkLeaks(t)
		g := backends.Group(t, reactor.Config{Loops: loops})
		if b, why := g.Backend(); b == reactor.Epoll { // Only some kernels count rings as locked memory.
			explains(t, why, "io_uring", unix.ENOMEM)
		}
		echoes(t, listen(t, g))
	})
}

// A program that sandboxes itself once it is listening breaks its rings (L15).
func TestEnterIsRefusedAfterTheStart(t *testing.T) {
	for _, b := range []reactor.Backend{reactor.Auto, reactor.IOURing} {
		t.Run(b.String(), func(t *testing.T) {
			inChild(t, func() {
				backends.Require(t, reactor.IOURing)
				checkLeaks(t)
				reports := make(chan error, 1)
				g := backends.Group(t, reactor.Config{Backend: b, Loops: 1, OnError: func(err error) {
					select {
					case reports <- err:
					default:
					}
				}})
				addr := listen(t, g)
				echoes(t, addr)

				refuse(t, unix.SYS_IO_URING_ENTER, unix.EPERM)
				runsTimers(t, g)
				err := testkit.Receive(t, reports)
				require.ErrorIs(t, err, reactor.ErrSelectorFailed)
				explains(t, err, "io_uring_enter", unix.EPERM)

				if b == reactor.IOURing { // Forced, it moves only when told to.
					runsTimers(t, g)
					now, _ := g.Backend()
					require.Equal(t, reactor.IOURing, now)
					_, err := g.Rebuild(reactor.Epoll).Wait(t.Context())
					require.NoError(t, err)
				} else {
					testkit.Eventually(t, "the loop is on epoll", func() bool {
						now, _ := g.Backend()
						return now == reactor.Epoll
					})
					fellBack(t, g, "io_uring_enter", unix.EPERM)
				}
				echoes(t, addr)
			})
		})
	}
}

func dropPrivileges(t *testing.T) {
	t.Helper()
	const nobody = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Setuid(nobody); err != nil { // As in a user namespace that maps root alone.
		testkit.Unavailable(t, os.NewSyscallError("setuid", err))
	}
}

// explains checks that err names the step, and both wraps and spells out the errno.
func explains(t *testing.T, err error, step string, errno unix.Errno) {
	t.Helper()
	require.ErrorIs(t, err, errno)
	require.ErrorContains(t, err, step)
	require.ErrorContains(t, err, errno.Error())
}

func fellBack(t *testing.T, g *reactor.Group, step string, errno unix.Errno) {
	t.Helper()
	b, why := g.Backend()
	require.Equal(t, reactor.Epoll, b)
	explains(t, why, step, errno)
}

func runsTimers(t *testing.T, g *reactor.Group) {
	t.Helper()
	for _, l := range g.Loops() {
		_, err := l.Schedule(250*time.Microsecond, func() {}).Wait(t.Context())
		require.NoError(t, err)
	}
}

func listen(t *testing.T, g *reactor.Group) (addr string) {
	t.Helper()
	ln, err := g.Listen("tcp", "127.0.0.1:0", reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		c.Write(in)
		return len(in)
	}), reactor.ListenConfig{})
	require.NoError(t, err)
	return ln.Addr().String()
}

// echoes sends traffic through enough connections to reach every loop.
func echoes(t *testing.T, addr string) {
	t.Helper()
	sent := make([]byte, 32<<10)
	for range 2 * loops {
		_, _ = rand.Read(sent)
		c, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
		_, err = c.Write(sent)
		require.NoError(t, err)
		require.NoError(t, c.(*net.TCPConn).CloseWrite())
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent, got), "the echo differs")
		require.NoError(t, c.Close())
	}
}
