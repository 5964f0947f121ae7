package datagram

import (
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/ring"
)

// stuck is a socket whose peer reads only when told to, on a loop that the test
// turns by hand. UDP on loopback never finds the send buffer full, so a Unix socket
// stands in.
type stuck struct {
	*Conn
	Events
	t     *testing.T
	peer  int
	now   time.Duration
	ended []error
}

func (s *stuck) Now() time.Duration     { return s.now }
func (*stuck) Wake()                    {}
func (*stuck) Opened()                  {}
func (s *stuck) Ended(err error)        { s.ended = append(s.ended, err) }
func (s *stuck) Error(err *net.OpError) { s.t.Error(err) }

// settle takes turns until the loop could sleep.
func (s *stuck) settle() {
	table := s.shared.table
	testkit.Eventually(s.t, "the loop could sleep", func() bool {
		s.shared.core.RunTasks(s.now, executor.NoBudget)
		table.Flush()
		events, _ := table.Select(0)
		table.Dispatch()
		return events == 0 && !table.Pending()
	})
}

func (s *stuck) write(i int) {
	require.NoError(s.t, s.Write([]byte(strconv.Itoa(i)), Route{}))
	s.settle()
}

func (s *stuck) expect(i int) {
	buf := make([]byte, 16)
	n, err := unix.Read(s.peer, buf)
	require.NoError(s.t, err)
	require.Equal(s.t, strconv.Itoa(i), string(buf[:n]))
}

// lastAct closes the table when the loop terminates.
type lastAct struct {
	executor.Driver
	table *registry.Table
}

func (a lastAct) Release(cause error) error { return a.table.Close(cause) }

// backlog is more datagrams than the kernel takes.
const backlog = 100

func eachStuck(t *testing.T, test func(*testing.T, *stuck)) {
	for name, open := range map[string]func(wakeFD int) (selector.Selector, error){
		"io_uring": func(fd int) (selector.Selector, error) { return ring.New(ring.Options{}, fd) },
		"epoll":    func(fd int) (selector.Selector, error) { return epoll.New(epoll.Options{}, fd) },
	} {
		t.Run(name, func(t *testing.T) {
			testkit.CheckLeaks(t)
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
			s := &stuck{t: t}
			core := executor.New(s, executor.Options{Limit: 1})
			core.Bind()
			defer core.Drive(lastAct{table: table}, func() bool { return true }, func(err error) { assert.NoError(t, err) })
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
			require.NoError(t, err)
			defer func() { assert.NoError(t, unix.Close(pair[1])) }()
			require.NoError(t, unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))

			s.peer = pair[1]
			socket := selector.UDPSocket{FD: pair[0], Peer: netip.MustParseAddrPort("127.0.0.1:1")}
			s.Conn = New(NewShared(table, core, new(atomic.Int64)), socket, Settings{MaxSize, 1 << 20}, s)
			s.Start()
			s.settle() // It now polls for input alone.
			for i := range backlog {
				s.write(i)
			}
			require.Positive(t, s.Queued())
			require.Greater(t, s.shared.Buffered, s.Queued())
			test(t, s)
		})
	}
}

func TestFullSendBufferIsWaitedOutWithoutSpinning(t *testing.T) {
	eachStuck(t, func(t *testing.T, s *stuck) {
		for i := range 19 * backlog {
			s.write(backlog + i)
			s.expect(i)
			require.Less(t, len(s.out.items), 3*backlog, "a queue that never empties must not grow")
		}
	})
}

func TestCloseWaitsForRoomForAllThatIsQueued(t *testing.T) {
	eachStuck(t, func(t *testing.T, s *stuck) {
		require.NoError(t, s.Close())
		for i := range backlog {
			s.settle()
			s.expect(i)
		}
		s.settle()
		assert.Equal(t, []error{nil}, s.ended)
		assert.Zero(t, s.shared.core.Timers())
	})
}

func TestCloseDropsWhatIsStillQueuedAfterTenSeconds(t *testing.T) {
	eachStuck(t, func(t *testing.T, s *stuck) {
		require.NoError(t, s.Close())
		s.settle()
		s.now += 10*time.Second - 1
		s.settle()
		require.Empty(t, s.ended)
		s.now++
		s.settle()
		require.Len(t, s.ended, 1)
		assert.ErrorIs(t, s.ended[0], os.ErrDeadlineExceeded)
		assert.Zero(t, s.shared.QueuedOutput)
		assert.Zero(t, s.shared.Buffered)
	})
}
