package reactor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// C5
func TestResetEndsThatConnectionAloneWithItsErrno(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, bystander := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		var ctx context.Context
		end.Do(func(c *reactor.Conn) { ctx = c.Context() })
		peer.Reset()
		require.ErrorIs(t, end.Err(), syscall.ECONNRESET)
		require.ErrorIs(t, context.Cause(ctx), syscall.ECONNRESET)
		require.Equal(t, []string{"open", "close"}, end.Events())
		bystander.Echo("still here")
	})
}

// C14
func TestCloseWithErrorSendsTheQueueAndNamesTheCause(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		answer, cause := conntest.Noise(0, 1<<20), errors.New("bad request")
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		end.Do(func(c *reactor.Conn) {
			_, _ = c.Write(answer)
			assert.NoError(t, c.CloseWithError(cause))
			assert.ErrorIs(t, c.CloseWithError(errors.New("too late")), net.ErrClosed)
		})
		peer.ExpectBytes(answer)
		peer.ExpectEOF()
		peer.CloseWrite()
		require.ErrorIs(t, end.Err(), cause)
	})
}

// C13
func TestPlainEchoAnswersInFullAfterAHalfClose(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 2<<20)
		cfg := smallSockets
		cfg.HighWater = len(data) // So the EOF finds most of the answer still queued.
		end, peer := r.Pair(conntest.Script{Data: conntest.Echo}, cfg)
		require.NoError(t, testkit.Receive(t, peer.Pour(data)))
		peer.CloseWrite()
		end.Await("eof")
		peer.ExpectBytes(data)
		peer.ExpectEOF()
		require.NoError(t, end.Err())
	})
}

// C13, C14
func TestLateLargeAnswerReachesAHalfClosedClient(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		answer := conntest.Noise(0, 8<<20)
		end, peer := r.Pair(conntest.Script{EOF: func(c *reactor.Conn, _ []byte) {
			c.AfterFunc(20*time.Millisecond, func() {
				_, err := c.Write(answer)
				assert.NoError(t, errors.Join(err, c.Close()))
			})
		}}, reactor.ConnConfig{})
		peer.Send("request")
		peer.CloseWrite()
		peer.ExpectBytes(answer)
		peer.ExpectEOF()
		require.NoError(t, end.Err())
	})
}

// C14
func TestCloseDiscardsInputThatWouldDestroyItsOutput(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		answer := conntest.Noise(0, 1<<20)
		end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			c.PauseRead()
			assert.NoError(t, errors.Join(c.WriteShared(answer), c.Close()))
		}}, smallSockets)
		require.NoError(t, testkit.Receive(t, peer.Pour(conntest.Noise(0, 6<<20))))
		peer.CloseWrite()
		peer.ExpectBytes(answer)
		peer.ExpectEOF()
		require.NoError(t, end.Err())
		require.Equal(t, []string{"open", "close"}, end.Events())
	})
}

// C14
func TestCloseToADeadPeerTimesOutWhileOthersAreServed(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		_, bystander := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{CloseTimeout: 40 * time.Millisecond})
		end.Do(func(c *reactor.Conn) {
			assert.NoError(t, errors.Join(c.WriteShared(conntest.Noise(0, 16<<20)), c.Close()))
		})
		for !slices.Contains(end.Events(), "close") {
			bystander.Echo("meanwhile")
		}
		require.ErrorIs(t, end.Err(), os.ErrDeadlineExceeded)
	})
}

// C14
func TestCloseGivesASilentPeerTenSeconds(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	peer.Stall()
	_, _ = end.Conn.Write(make([]byte, 1<<20))
	require.NoError(t, end.Conn.Close())
	sim.Advance(10*time.Second - 1)
	require.False(t, peer.Closed())
	sim.Advance(500 * time.Millisecond)
	require.ErrorIs(t, peer.Err(), os.ErrDeadlineExceeded)
	peer.Resume()
	require.False(t, peer.EOF(), "the stream was cut")
}

// C14, C17, C18
func TestRunningOutOfTimeLeavesTheKernelToDeliverWhatItHas(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*reactortest.Sim, *reactor.Conn)
		want error
	}{
		"Close":    {func(_ *reactortest.Sim, c *reactor.Conn) { _ = c.Close() }, nil},
		"Idle":     {func(_ *reactortest.Sim, c *reactor.Conn) { c.SetTimeouts(reactor.Timeouts{Idle: time.Second}) }, os.ErrDeadlineExceeded},
		"ReadIdle": {func(_ *reactortest.Sim, c *reactor.Conn) { c.SetTimeouts(reactor.Timeouts{ReadIdle: time.Second}) }, os.ErrDeadlineExceeded},
		"Shutdown": {func(s *reactortest.Sim, _ *reactor.Conn) { s.Shutdown(time.Second) }, tasks.ErrShutdown},
	} {
		t.Run(name, func(t *testing.T) {
			sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
			peer.Stall()
			_, _ = end.Conn.Write([]byte("the tail"))
			c.end(sim, end.Conn)
			sim.Advance(time.Minute)
			require.ErrorIs(t, peer.Err(), c.want)
			peer.Resume()
			peer.Expect("the tail")
			require.True(t, peer.EOF())
		})
	}
}

// C14
func TestReaderThatOutlastsCloseTimeoutGetsAllThatTheKernelHad(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		answer := conntest.Noise(0, 300<<10) // More than the peer's window, and less than both buffers.
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{CloseTimeout: 20 * time.Millisecond, Control: conntest.SocketBuffers(200 << 10)})
		end.Write(answer)
		require.NoError(t, end.Handle().Do(func(c *reactor.Conn) { c.Sent().OnComplete(func(struct{}, error) { _ = c.Close() }) }))
		require.NoError(t, end.Err())
		peer.ExpectBytes(answer)
		peer.ExpectEOF()
	})
}

// C13, C18
func TestDefaultEndingLetsAHandlerFinishItsStream(t *testing.T) {
	const piece, pieces = 100 << 10, 20
	for name, begin := range map[string]func(*reactortest.Sim, *reactortest.Peer){
		"EOF":      func(_ *reactortest.Sim, p *reactortest.Peer) { p.CloseWrite() },
		"shutdown": func(s *reactortest.Sim, _ *reactortest.Peer) { s.Shutdown(time.Hour) },
	} {
		for _, reads := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", reads), func(t *testing.T) {
				left := pieces
				pour := func(c *reactor.Conn) {
					for ; left > 0 && c.Writable(); left-- {
						_, _ = c.Write(make([]byte, piece))
					}
				}
				sim, end, peer := simPair(t, conntest.Script{Drain: pour}, reactor.ConnConfig{WhenUnwritable: reactor.KeepReading})
				peer.Stall()
				pour(end.Conn)
				if begin(sim, peer); !reads {
					sim.Advance(15 * time.Second)
					require.ErrorIs(t, peer.Err(), os.ErrDeadlineExceeded)
				}
				peer.Resume()
				require.Equal(t, reads, len(peer.Received()) == piece*pieces)
				require.Equal(t, reads, peer.EOF())
			})
		}
	}
}

// C14, C17
func TestSlowReaderIsNeverTakenForADeadOne(t *testing.T) {
	for name, wait := range map[string]func(*reactor.Conn){
		"Close":      func(c *reactor.Conn) { _ = c.Close() },
		"WriteStall": func(c *reactor.Conn) { c.SetTimeouts(reactor.Timeouts{WriteStall: 10 * time.Second}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, h := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
			peer := attachToSim(t, s, h, reactor.ConnConfig{})
			end := h.Next()
			peer.Stall()
			_, _ = end.Conn.Write(make([]byte, map[string]int{"Close": 1000, "WriteStall": 1 << 20}[name]))
			wait(end.Conn)
			for i := range 10 {
				s.AfterFunc(time.Duration(i+1)*9*time.Second, func() { peer.Acknowledge(1) })
			}
			s.Until(peer.Released)
			require.ErrorIs(t, end.Err(), map[string]error{"WriteStall": os.ErrDeadlineExceeded}[name])
			require.GreaterOrEqual(t, s.Elapsed(), 100*time.Second)
			require.LessOrEqual(t, s.Elapsed(), 103*time.Second)
		})
	}
}

// C14
func TestPeerThatHasEverythingHoldsTheDescriptorUnderASecond(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	_, _ = end.Conn.Write([]byte("bye"))
	require.NoError(t, end.Conn.Close())
	peer.Expect("bye")
	require.True(t, peer.EOF())
	require.False(t, peer.Closed(), "its last input may be on the way")
	for range 10 {
		peer.Send("chatter")
		sim.Advance(100 * time.Millisecond)
	}
	require.NoError(t, peer.Err())
}

// C14
func TestClosingIdleConnectionsReleasesTheirDescriptors(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{CloseTimeout: time.Second}})
		before := len(testkit.Descriptors(t))
		peers, ends := dialMany(t, ln.Addr(), 20), []*conntest.End{}
		for range peers {
			ends = append(ends, h.Next())
		}
		requireAsleep(t, r.Group)
		for _, end := range ends {
			end.Close()
		}
		for i, peer := range peers {
			if peer.ExpectEOF(); i > 0 || r.Network == "unix" { // One is left to the linger.
				peer.Hangup()
			}
		}
		for _, end := range ends {
			require.NoError(t, end.Err())
		}
		_ = peers[0].Close()
		require.Len(t, testkit.Descriptors(t), before)
	})
}

// C15
func TestCloseWriteSendsWhatIsQueuedAndReadingGoesOn(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 1<<20)
		end, peer := r.Pair(conntest.Script{EOF: conntest.StayOpen}, smallSockets)
		end.Do(func(c *reactor.Conn) {
			assert.NoError(t, errors.Join(c.WriteShared(data), c.CloseWrite()))
			assert.ErrorIs(t, c.WriteShared(data), net.ErrClosed)
			assert.ErrorIs(t, c.Handle().TrySend(data), net.ErrClosed)
			assert.False(t, c.Writable())
		})
		peer.ExpectBytes(data)
		peer.ExpectEOF()
		peer.Send("still heard")
		peer.CloseWrite()
		require.NoError(t, end.Err())
		require.Equal(t, "still heard", string(end.Input()))
	})
}

// C15
func TestCloseWriteAfterEOFClosesTheConnection(t *testing.T) {
	_, end, peer := simPair(t, conntest.Script{EOF: conntest.StayOpen}, reactor.ConnConfig{})
	peer.CloseWrite()
	require.False(t, peer.Closed())
	require.NoError(t, end.Conn.CloseWrite())
	require.NoError(t, peer.Err())
}

// C15
func TestAbortDropsOutputAndResetsThePeer(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		end.Write(conntest.Noise(0, 2<<20))
		end.Close()
		end.Do(func(c *reactor.Conn) {
			c.Abort(nil)
			c.Abort(errTestCause)
		})
		require.ErrorIs(t, end.Err(), reactor.ErrAborted, "the first cause counts")
		peer.ExpectReset()
	})
}

// C16
func TestOldConnNeverReachesTheNextOwnerOfItsDescriptor(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f, h := fileOf(t, []byte("x")), conntest.Record(t, conntest.Script{Data: conntest.Echo})
		ln := r.Serve(h, reactor.ListenConfig{})
		numbers := func() []string { return slices.Sorted(maps.Keys(testkit.Descriptors(t))) }
		first, old := conntest.Dial(t, ln.Addr()), h.Next()
		handle, inUse := old.Handle(), numbers()
		first.Hangup()
		require.NoError(t, old.Err())
		second := conntest.Dial(t, ln.Addr())
		h.Next()
		require.Equal(t, inUse, numbers(), "the numbers are reused")

		stale := []byte("stale")
		for _, handle := range []reactor.Handle{handle, {}} {
			require.ErrorIs(t, handle.Send(t.Context(), stale), net.ErrClosed)
			require.ErrorIs(t, handle.TrySend(stale), net.ErrClosed)
			require.ErrorIs(t, handle.Do(func(*reactor.Conn) { t.Error("a refused Do ran") }), net.ErrClosed)
			require.ErrorIs(t, handle.Close(), net.ErrClosed)
		}
		old.Do(func(c *reactor.Conn) {
			_, err := c.Write(stale)
			for _, err := range []error{err, c.WriteShared(stale), looptest.Err(c.SendFile(f, 0, 1)), c.CloseWrite(), c.Close()} {
				assert.ErrorIs(t, err, net.ErrClosed)
			}
			c.Abort(nil)
			c.PauseRead()
			c.ResumeRead()
			c.SetTimeouts(reactor.Timeouts{Idle: 1})
			c.AfterFunc(0, func() { t.Error("a timer outlived its connection") })
		})
		second.Echo("fresh")
	})
}

// C18
func TestShutdownClosesListenersAndLetsConnectionsSayGoodbye(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo, Shutdown: func(c *reactor.Conn) {
			c.AfterFunc(time.Millisecond, func() { _, _ = c.Write([]byte("goodbye")) })
		}})
		ln := r.Serve(h, reactor.ListenConfig{})
		peer, end := conntest.Dial(t, ln.Addr()), h.Next()
		terminated := r.Shutdown(0, testkit.WaitLimit)
		peer.Expect("goodbye")
		looptest.Value(t, ln.Closed())
		peer.Echo("still served")
		require.False(t, terminated.IsDone())
		peer.CloseWrite()
		looptest.Value(t, terminated)
		require.NoError(t, end.Err())
		require.Equal(t, []string{"open", "shutdown", "data", "eof", "close"}, end.Events())
	})
}

// C18, C23
func TestShutdownByDefaultStopsReadingAndAnswersOffloadedWork(t *testing.T) {
	release := make(chan struct{})
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	offloadAnswer(end.Conn, release, "answer")
	sim.Shutdown(time.Minute)
	peer.Send("too late")
	require.False(t, peer.EOF())
	close(release)
	peer.Expect("answer")
	require.True(t, peer.EOF())
	peer.CloseWrite()
	require.NoError(t, peer.Err())
	require.Empty(t, end.Input())
}

// C18
func TestShutdownTimeoutAbortsThoseThatStay(t *testing.T) {
	sim, _, peer := simPair(t, conntest.Script{Shutdown: func(*reactor.Conn) {}}, reactor.ConnConfig{})
	sim.Shutdown(time.Minute)
	sim.Advance(time.Minute - 1)
	require.False(t, peer.Closed())
	sim.Advance(1)
	require.ErrorIs(t, peer.Err(), tasks.ErrShutdown)
	require.ErrorIs(t, peer.Err(), os.ErrDeadlineExceeded)
}

// C14, C18
func TestShutdownDoesNotWaitLongForAnIdlePeer(t *testing.T) {
	sim, _, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	sim.Shutdown(time.Minute)
	sim.Advance(time.Second)
	require.NoError(t, peer.Err())
	require.Equal(t, reactor.Terminated, sim.Loop().State())
}
