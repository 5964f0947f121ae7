package datagram

import (
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/registry"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/system"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/ring"
)

type quietEvents struct {
	Events
	t *testing.T
}

func (quietEvents) Opened()                  {}
func (quietEvents) Ended(error)              {}
func (e quietEvents) Error(err *net.OpError) { e.t.Error(err) }

// UDP on loopback never finds the send buffer full, so a Unix socket stands in.
func TestFullSendBufferIsWaitedOutWithoutSpinning(t *testing.T) {
	for name, open := range map[string]func(wakeFD int) (selector.Selector, error){
		"io_uring": func(fd int) (selector.Selector, error) { return ring.New(ring.Options{}, fd) },
		"epoll":    func(fd int) (selector.Selector, error) { return epoll.New(epoll.Options{}, fd) },
	} {
		t.Run(name, func(t *testing.T) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			sys, err := system.New()
			require.NoError(t, err)
			defer func() { assert.NoError(t, sys.Release()) }()
			sel, err := open(sys.WakeFD())
			if err != nil {
				testkit.Unavailable(t, err)
			}
			table := registry.New(sel, sys)
			defer func() { assert.NoError(t, table.Close(net.ErrClosed)) }()
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
			require.NoError(t, err)
			defer func() { assert.NoError(t, unix.Close(pair[1])) }()
			require.NoError(t, unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))

			socket := Socket{fd: pair[0], Peer: netip.MustParseAddrPort("127.0.0.1:1")}
			c := New(NewShared(table, executor.New(sys, executor.Options{Limit: 1})), socket, Settings{MaxSize, 1 << 20}, quietEvents{t: t})
			c.Start()
			turn := func() (busy bool) {
				table.Flush()
				events, _ := table.Select(0)
				table.Dispatch()
				return events > 0 || table.Pending()
			}
			turn() // It now polls for input alone.

			const backlog = 100
			buf := make([]byte, 16)
			for i := range 20 * backlog {
				require.NoError(t, c.Write([]byte(strconv.Itoa(i)), Route{}))
				testkit.Eventually(t, "the loop could sleep", func() bool { return !turn() })
				if i >= backlog {
					n, err := unix.Read(pair[1], buf)
					require.NoError(t, err)
					require.Equal(t, strconv.Itoa(i-backlog), string(buf[:n]))
					require.Less(t, len(c.out.items), 3*backlog, "a queue that never empties must not grow")
				}
			}
		})
	}
}
