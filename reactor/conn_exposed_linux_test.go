package reactor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// epollRegistrations counts the process's registrations of a descriptor's socket.
func epollRegistrations(t *testing.T, fd uintptr) (n int) {
	var stat syscall.Stat_t
	require.NoError(t, syscall.Fstat(int(fd), &stat))
	names, err := filepath.Glob("/proc/self/fdinfo/*")
	require.NoError(t, err)
	for _, name := range names {
		info, _ := os.ReadFile(name) // That of the directory itself has gone.
		n += strings.Count(string(info), fmt.Sprintf(" ino:%x sdev:%x", stat.Ino, stat.Dev))
	}
	return n
}

// A registration outlives the loop's descriptor, and would wake the loop for the next owner's traffic.
func TestSocketThatOutlivesItsConnLeavesTheLoopsEpollInstance(t *testing.T) {
	t.Run("Detach", func(t *testing.T) {
		end, _ := conntest.New(t, reactor.Config{Backend: reactor.Epoll}).Pair(conntest.Script{}, reactor.ConnConfig{})
		nc := conntest.NewPeer(t, looptest.Value(t, detach(end)))
		raw, err := nc.Conn.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) {
			assert.Equal(t, 1, epollRegistrations(t, fd), "that of Go's netpoller")
		}))
	})

	var duplicate int
	keep := func(fd uintptr) (err error) {
		duplicate, err = syscall.Dup(int(fd))
		return err
	}
	hook := func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { assert.NoError(t, keep(fd)) })
	}
	for name, connect := range map[string]func(*conntest.Rig) *conntest.End{
		"Conn.Control": func(r *conntest.Rig) *conntest.End {
			end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			end.Do(func(c *reactor.Conn) { assert.NoError(t, c.Control(keep)) })
			return end
		},
		"ConnConfig.Control": func(r *conntest.Rig) *conntest.End {
			end, _ := r.DialledPair(conntest.Script{}, reactor.ConnConfig{Control: hook})
			return end
		},
	} {
		t.Run(name, func(t *testing.T) {
			end := connect(conntest.New(t, reactor.Config{Backend: reactor.Epoll}))
			defer syscall.Close(duplicate)
			require.Equal(t, 1, epollRegistrations(t, uintptr(duplicate)))
			end.Do(func(c *reactor.Conn) { c.Abort(nil) })
			require.ErrorIs(t, end.Err(), reactor.ErrAborted)
			assert.Zero(t, epollRegistrations(t, uintptr(duplicate)))
		})
	}
}
