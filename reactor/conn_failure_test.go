package reactor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

type pairFunc func(conntest.Script, reactor.ConnConfig) (*conntest.End, *conntest.Peer)

// eachRole runs test with accepted and with dialled connections, on each network.
func eachRole(t *testing.T, test func(t *testing.T, r *conntest.Rig, pair pairFunc)) {
	t.Helper()
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		test(t, r, r.Pair)
		test(t, r, r.DialledPair)
	})
}

// die ends the peer as a crash would. A Unix socket has a reset only for unread input.
func die(r *conntest.Rig, peer *conntest.Peer) {
	if r.Network == "tcp" {
		peer.Reset()
	} else {
		peer.Hangup()
	}
}

func assertPeerGone(t *testing.T, err error) {
	t.Helper()
	assert.True(t, errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE), "got %v", err)
}

// C28
func TestReplyThatCameBeforeAFailedWriteIsDelivered(t *testing.T) {
	file := fileOf(t, conntest.Noise(0, 1<<20))
	for name, write := range map[string]func(*reactor.Conn){
		"queued":   func(c *reactor.Conn) { _, _ = c.Write([]byte("more")) },
		"direct":   func(c *reactor.Conn) { _, _ = c.Write(conntest.Noise(0, 1<<20)) },
		"backlog":  func(c *reactor.Conn) { _ = c.WriteShared(conntest.Noise(0, 1<<20)) },
		"file":     func(c *reactor.Conn) { c.SendFile(file, 0, 1<<20) },
		"shutdown": func(c *reactor.Conn) { _ = c.CloseWrite() },
	} {
		t.Run(name, func(t *testing.T) {
			eachRole(t, func(t *testing.T, r *conntest.Rig, pair pairFunc) {
				end, peer := pair(conntest.Script{}, reactor.ConnConfig{})
				end.Write([]byte("upload"))
				peer.Expect("u")
				end.Do(func(c *reactor.Conn) {
					peer.Send("too large")
					die(r, peer)
					write(c)
				})
				assertPeerGone(t, end.Err())
				assert.Equal(t, "too large", string(end.Input()))
				assert.Equal(t, []string{"open", "data", "close"}, end.Events(), "a reset is no EOF")
			})
		})
	}
}

// C13, C28
func TestEOFThatCameBeforeAFailedWriteIsDelivered(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{EOF: conntest.StayOpen}, reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) {
			peer.Send("the whole reply")
			peer.CloseWrite()
			peer.Reset()
			_, err := c.Write(conntest.Noise(0, 1<<20))
			assert.ErrorIs(t, err, syscall.EPIPE)
			_, err = c.Write([]byte("x"))
			assert.ErrorIs(t, err, syscall.EPIPE)
			assert.ErrorIs(t, err, net.ErrClosed)
			assert.False(t, c.Writable())
		})
		require.ErrorIs(t, end.Err(), syscall.EPIPE)
		require.Equal(t, "the whole reply", string(end.Input()))
		require.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
	})
}

// C28, C29
func TestResetEndsAPauseAndLeavesItsInputForOnClose(t *testing.T) {
	for _, size := range []int{10, 150 << 10} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachRole(t, func(t *testing.T, r *conntest.Rig, pair pairFunc) {
				var unused []byte
				end, peer := pair(conntest.Script{
					Open:  (*reactor.Conn).PauseRead,
					Close: func(c *reactor.Conn, _ error) { unused = bytes.Clone(c.Unused()) },
				}, reactor.ConnConfig{Control: conntest.SocketBuffers(200 << 10)})
				end.Write([]byte("unread"))
				peer.Expect("u")
				data := conntest.Noise(0, size)
				require.NoError(t, testkit.Receive(t, peer.Pour(data)))
				peer.AwaitAcknowledged()
				end.Do(func(c *reactor.Conn) { assert.Nil(t, c.Unused()) })
				die(r, peer)
				require.ErrorIs(t, end.Err(), syscall.ECONNRESET)
				require.True(t, bytes.Equal(data, unused), "%d of %d bytes", len(unused), len(data))
				require.Equal(t, []string{"open", "close"}, end.Events())
			})
		})
	}
}

// C28
func TestWholeInputWaitsOutAPauseThoughThePeerIsGone(t *testing.T) {
	request := strings.Repeat("x", 100<<10)
	for _, resumes := range []bool{true, false} {
		var unused string
		sim, end, peer := simPair(t, conntest.Script{
			Open:  (*reactor.Conn).PauseRead,
			Close: func(c *reactor.Conn, _ error) { unused = string(c.Unused()) },
		}, reactor.ConnConfig{})
		peer.Send(request)
		peer.CloseWrite()
		peer.Reset()
		sim.Advance(10*time.Second - 1)
		require.False(t, peer.Closed())
		require.NoError(t, end.Conn.Context().Err())
		if resumes {
			end.Conn.ResumeRead()
		} else {
			sim.Advance(1)
		}
		require.ErrorIs(t, peer.Err(), syscall.EPIPE)
		require.Equal(t, len(request), len(end.Input())+len(unused))
		require.Equal(t, resumes, unused == "")
	}
}

// C29
func TestPeerThatDiesAfterItsEOFIsNoticed(t *testing.T) {
	eachRole(t, func(t *testing.T, r *conntest.Rig, pair pairFunc) {
		end, peer := pair(conntest.Script{EOF: conntest.StayOpen}, reactor.ConnConfig{})
		end.Write([]byte("unread"))
		peer.Expect("u")
		peer.CloseWrite()
		end.Await("eof")
		requireAsleep(t, r.Group)
		die(r, peer)
		assertPeerGone(t, end.Err())
	})
}

func untilCancelled(ctx context.Context) (struct{}, error) {
	<-ctx.Done()
	return struct{}{}, context.Cause(ctx)
}

// C23, C29
func TestDeadPeerCancelsItsOffloadedWork(t *testing.T) {
	for name, c := range map[string]struct {
		sends       string
		maxOffloads int
	}{"finishing": {"a", 64}, "overloaded": {"a", 1}, "overloaded with input held": {"ab", 1}} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var causes looptest.Log[error]
				end, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, _ []byte) int {
					reactor.Offload(c, nil, untilCancelled, func(_ struct{}, err error) { causes.Add(err) })
					return 1
				}}, reactor.ConnConfig{MaxOffloads: c.maxOffloads})
				peer.Send(c.sends)
				peer.CloseWrite()
				end.Await("data")
				requireAsleep(t, r.Group)
				peer.Reset()
				assertPeerGone(t, end.Err())
				for _, cause := range causes.Await(t, len(c.sends)) {
					assertPeerGone(t, cause)
				}
			})
		})
	}
}

// C29
func TestUnixPeerThatClosesInGoodOrderIsNoticedASecondLater(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		r.Network = "unix"
		idle, idlePeer := r.Pair(conntest.Script{EOF: conntest.StayOpen}, reactor.ConnConfig{})
		paused, pausedPeer := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, reactor.ConnConfig{})
		busy, busyPeer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			reactor.Offload(c, nil, untilCancelled, func(struct{}, error) {})
		}}, reactor.ConnConfig{})
		waiting, waitingPeer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			c.PauseRead()
			reactor.Offload(c, nil, untilCancelled, func(struct{}, error) { c.ResumeRead() })
		}}, reactor.ConnConfig{})
		start := time.Now()
		pausedPeer.Send("kept")
		waitingPeer.Send("kept too")
		for _, peer := range []*conntest.Peer{pausedPeer, idlePeer, busyPeer, waitingPeer} {
			peer.Hangup()
		}
		require.ErrorIs(t, busy.Err(), syscall.EPIPE)
		require.GreaterOrEqual(t, time.Since(start), time.Second)
		require.NoError(t, idle.Err())
		require.ErrorIs(t, waiting.Err(), syscall.EPIPE)
		require.Equal(t, "kept too", string(waiting.Input()))
		paused.Do((*reactor.Conn).ResumeRead)
		require.NoError(t, paused.Err())
		require.Equal(t, "kept", string(paused.Input()))
	})
}

// C7, C29
func TestFileReachesAHalfClosedPeerThatWasBeingWatched(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		content := conntest.Noise(0, 4<<20)
		file := fileOf(t, content)
		end, peer := r.Pair(conntest.Script{EOF: conntest.StayOpen}, smallSockets)
		peer.CloseWrite()
		end.Await("eof")
		end.Do(func(c *reactor.Conn) { c.SendFile(file, 0, int64(len(content))) })
		requireAsleep(t, r.Group)
		peer.ExpectBytes(content)
		end.Write([]byte("unread"))
		peer.Expect("u")
		die(r, peer)
		assertPeerGone(t, end.Err())
	})
}

// C12
func TestWaitSentEndsWithTheKernelTheContextOrTheConnection(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		h, data := end.Handle(), conntest.Noise(0, 4<<20)
		require.NoError(t, h.WaitSent(t.Context()))
		require.NoError(t, h.Send(t.Context(), data))
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, h.WaitSent(brief), context.DeadlineExceeded)
		end.Do(func(*reactor.Conn) { assert.ErrorIs(t, h.WaitSent(t.Context()), tasks.ErrDeadlock) })

		read := make(chan error, 1)
		go func() { read <- conntest.Verify(peer, data) }()
		require.NoError(t, h.WaitSent(t.Context()))
		release := looptest.Block(t, r) // The rest is the kernel's doing.
		require.NoError(t, testkit.Receive(t, read))
		release()

		require.NoError(t, h.Send(t.Context(), data))
		peer.Reset()
		assertPeerGone(t, h.WaitSent(t.Context()))
		require.ErrorIs(t, reactor.Handle{}.WaitSent(t.Context()), net.ErrClosed)
	})
}

// C15
func TestConnectionThatTheSelectorRefusesIsReset(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	fd, peer := s.Kernel.Pair()
	s.Kernel.FailAttach(1, errTestCause)
	_, _ = hook.Attach(s.Loop, hook.Socket{FD: fd, Handler: conntest.Echo, Config: reactor.ConnConfig{}}, false)
	_, err := peer.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

// C28, C29
func TestResetEndsAPauseThoughAFileIsQueued(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{Open: (*reactor.Conn).PauseRead}, reactor.ConnConfig{})
	peer.Stall()
	end.Conn.SendFile(fileOf(t, conntest.Noise(0, 1<<20)), 0, 1<<20)
	peer.Send(strings.Repeat("x", 1<<20))
	peer.Reset()
	sim.Settle()
	require.ErrorIs(t, peer.Err(), syscall.ECONNRESET)
}

// C9, C28
func TestEOFHeldByBackpressureComesWhenAFileFails(t *testing.T) {
	_, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	peer.Stall()
	end.Conn.SendFile(fileOf(t, conntest.Noise(0, 1<<20)), 0, 1<<20)
	peer.CloseWrite()
	peer.Reset()
	require.ErrorIs(t, peer.Err(), syscall.EPIPE)
	require.Equal(t, []string{"open", "eof", "close"}, end.Events())
}

// C28
func TestSlowHandlerGetsAllOfAWholeStreamFromADeadPeer(t *testing.T) {
	var got []byte
	sim, end, peer := simPair(t, conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
		got = append(got, in[0])
		c.PauseRead()
		c.AfterFunc(9*time.Second, c.ResumeRead)
		return 1
	}}, reactor.ConnConfig{})
	peer.Send("slow but steady")
	peer.CloseWrite()
	peer.Reset()
	sim.Advance(time.Hour)
	require.ErrorIs(t, end.Err(), syscall.EPIPE)
	require.Equal(t, "slow but steady", string(got))
}
