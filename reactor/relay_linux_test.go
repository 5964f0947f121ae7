package reactor_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C38. splice stops at an urgent byte, and after a FIN takes it for the end of the stream.
func TestUrgentByteNeitherStallsNorEndsASplicedStream(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, thenFIN := range []bool{false, true} {
			x := startRelay(t, r, reactor.ConnConfig{}, reactor.ConnConfig{})
			x.startSplicing()
			release := looptest.Block(t, r.Next())
			x.a.Send("before ")
			raw, err := x.a.Conn.(*net.TCPConn).SyscallConn()
			require.NoError(t, err)
			require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, unix.Send(int(fd), []byte("!"), unix.MSG_OOB)) }))
			x.a.Send("after")
			if thenFIN {
				x.a.CloseWrite()
			}
			release()
			x.b.Expect("before after")
			requireAsleep(t, r.Group)
			assert.NoError(t, x.finish().err)
		}
	})
}

// C32, C38
func TestSplicingKeepsAdoptedSocketsNonblocking(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		x := &liveRelay{t: t, onlyCopies: backends.Of(r.Group) == reactor.Portable}
		x.otherPipes = x.pipes()
		x.endA, x.a = adoptThenMakeBlocking(t, r)
		x.endB, x.b = adoptThenMakeBlocking(t, r)
		x.endA.Do(func(a *reactor.Conn) { assert.NoError(t, reactor.Relay(a, x.endB.Conn, nil)) })
		x.startSplicing()
		x.pass(x.a, x.b, conntest.Noise(0, bulk))
		if x.onlyCopies { // Only a send minds the mode.
			x.pass(x.b, x.a, []byte("back"))
		}
		for _, end := range []*conntest.End{x.endA, x.endB} {
			end.Do(func(c *reactor.Conn) {
				assert.NoError(t, c.Control(func(fd uintptr) error {
					flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
					assert.NotZero(t, flags&unix.O_NONBLOCK)
					return err
				}))
			})
		}
	})
}
