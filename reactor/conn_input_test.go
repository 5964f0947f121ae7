package reactor_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// firstLine uses one line a call, and logs all that it is offered.
func firstLine(offers *looptest.Log[string]) reactor.HandlerFunc {
	return func(_ *reactor.Conn, in []byte) int {
		offers.Add(string(in))
		return bytes.IndexByte(in, '\n') + 1
	}
}

// C2
func TestMarkLastsAsLongAsItsInput(t *testing.T) {
	var marks []int
	h := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		marks = append(marks, c.Mark())
		c.SetMark(len(in))
		return bytes.IndexByte(in, '\n') + 1
	})
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(h, reactor.ConnConfig{})
	peer.Send("ab", "c", "\nd")
	peer.Conn().SetHandler(h)
	sim.Settle()
	assert.Equal(t, []int{0, 2, 3, 0, 0}, marks)
}

// C1
func TestCallbacksComeInOrderOnOneLoop(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 3}, func(t *testing.T, r *conntest.Rig) {
		onLoop := func(c *reactor.Conn) { assert.True(t, c.Loop().InLoop()) }
		h := conntest.Record(t, conntest.Script{
			Open:  onLoop,
			Data:  func(c *reactor.Conn, in []byte) int { onLoop(c); return conntest.Echo(c, in) },
			EOF:   func(c *reactor.Conn, _ []byte) { onLoop(c); assert.NoError(t, c.Close()) },
			Close: func(c *reactor.Conn, _ error) { onLoop(c) },
		})
		ln := r.Serve(h, reactor.ListenConfig{})
		for range 3 {
			peer, end := conntest.Dial(t, ln.Addr()), h.Next()
			peer.Echo("hello")
			peer.CloseWrite()
			require.NoError(t, end.Err())
			require.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
		}
	})
}

// C1
func TestCallsReturnBeforeTheCallbacksThatTheyCause(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, reactor.ConnConfig{})
		peer.Send("held")
		awaitBytesRead(t, r, 4)
		end.Do((*reactor.Conn).ResumeRead) // Do fails the test if a callback comes inside it.
		end.Await("data")
		end.Do(func(c *reactor.Conn) { c.Abort(errTestCause) })
		require.ErrorIs(t, end.Err(), errTestCause)
	})
}

// C1
func TestSetHandlerForgetsNeedAndOffersUnusedInputAgain(t *testing.T) {
	var offers looptest.Log[string]
	second := conntest.Record(t, conntest.Script{})
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(reactor.HandlerFunc(func(c *reactor.Conn, _ []byte) int {
		c.Need(1000)
		c.SetHandler(firstLine(&offers))
		return 0
	}), reactor.ConnConfig{})
	peer.Send("one\ntw")
	require.Equal(t, []string{"one\ntw", "tw"}, offers.Take())

	peer.Conn().SetHandler(second)
	peer.CloseWrite()
	require.NoError(t, peer.Err(), "the new handler used the rest")
	require.Zero(t, second.Waiting(), "it got no OnOpen")
}

// C2
func TestUnusedInputComesAgainInFrontOfTheNext(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		var offers looptest.Log[string]
		_, peer := r.Pair(conntest.Script{Data: firstLine(&offers)}, reactor.ConnConfig{})
		peer.Send("a\nb\nc")
		require.Equal(t, []string{"a\nb\nc", "b\nc", "c"}, offers.Await(t, 3))
		peer.Send("d\n")
		require.Equal(t, []string{"cd\n"}, offers.Await(t, 1))
	})
}

// C2
func TestPauseCloseAndAbortStopTheOffers(t *testing.T) {
	for name, stop := range map[string]func(*reactor.Conn){
		"PauseRead": (*reactor.Conn).PauseRead,
		"Close":     func(c *reactor.Conn) { _ = c.Close() },
		"Abort":     func(c *reactor.Conn) { c.Abort(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			calls := 0
			_, _, peer := simPair(t, conntest.Script{Data: func(c *reactor.Conn, _ []byte) int {
				calls++
				stop(c)
				return 1
			}}, reactor.ConnConfig{})
			peer.Send("abc", "d")
			require.Equal(t, 1, calls)
		})
	}
}

// C2
func TestNeedHoldsInputBackUntilItIsAllThere(t *testing.T) {
	var offers looptest.Log[string]
	sim, end, peer := simPair(t, conntest.Script{
		Open: func(c *reactor.Conn) { c.Need(4) },
		Data: firstLine(&offers),
	}, reactor.ConnConfig{})
	peer.Trickle("abc")
	require.Empty(t, offers.Take())
	peer.Trickle("de")
	require.Equal(t, []string{"abcd", "abcde"}, offers.Take(), "Need counts for one call")

	end.Conn.Need(100)
	peer.Send("f")
	end.Conn.Need(6)
	sim.Settle()
	require.Equal(t, []string{"abcdef"}, offers.Take(), "a lower Need takes no new traffic")
}

// C3
func TestUnusedInputIsBounded(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		const limit = 300_000
		var most atomic.Int64
		end, peer := r.Pair(conntest.Script{Data: func(_ *reactor.Conn, in []byte) int {
			most.Store(int64(len(in)))
			return 0
		}}, reactor.ConnConfig{MaxInput: limit})
		peer.Pour(conntest.Noise(0, limit))
		testkit.Eventually(t, "the limit itself is offered", func() bool { return most.Load() == limit })
		peer.Send("!")
		require.ErrorIs(t, end.Err(), reactor.ErrInputFull)
		require.ErrorContains(t, end.Err(), "MaxInput, 300000")
	})
}

// C3
func TestClaimedLengthReservesNothingAndTheDefaultBoundHolds(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) { c.Need(math.MaxInt) }}, reactor.ConnConfig{})
		require.Less(t, allocatedBy(func() {
			peer.Send("x")
			awaitBytesRead(t, r, 1)
		}), uint64(8<<20))
		peer.Pour(conntest.Noise(0, 16<<20))
		require.ErrorIs(t, end.Err(), reactor.ErrInputFull)
		require.EqualValues(t, []string{"open", "close"}, end.Events())
	})
}

// C3
func TestGatheringMovesInputOnlyAFewTimes(t *testing.T) {
	var moved int
	var last *byte
	_, _, peer := simPair(t, conntest.Script{Data: func(_ *reactor.Conn, in []byte) int {
		if &in[0] != last {
			moved, last = moved+len(in), &in[0]
		}
		return 0
	}}, reactor.ConnConfig{})
	const pieces, size = 1000, 1000
	for range pieces {
		peer.Send(strings.Repeat("x", size))
	}
	require.Less(t, moved, 3*pieces*size)
}

// C3
func TestStrayByteDoesNotKeepTheMemoryOfALargeMessage(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const large = 8 << 20
		_, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			if len(in) <= large {
				return 0
			}
			_, _ = c.Write([]byte("used"))
			return large
		}}, reactor.ConnConfig{})
		data, before := conntest.Noise(0, large+1), liveHeap()
		poured := peer.Pour(data)
		peer.Expect("used")
		require.NoError(t, testkit.Receive(t, poured))
		looptest.Run(t, r, looptest.Nothing)
		require.Less(t, liveHeap(), before+large/2)
	})
}

// C4
func TestPanicInAnyCallbackEndsThatConnectionAlone(t *testing.T) {
	boom := func(*reactor.Conn) { panic("boom") }
	scripts := map[string]conntest.Script{
		"OnOpen": {Open: boom},
		"OnData": {Data: func(*reactor.Conn, []byte) int { panic("boom") }},
		"OnEOF":  {EOF: func(*reactor.Conn, []byte) { panic("boom") }},
		"OnDrain": {Drain: boom, EOF: conntest.StayOpen, Open: func(c *reactor.Conn) {
			_ = c.WriteShared(conntest.Noise(0, 65<<10))
		}},
		"timer": {EOF: conntest.StayOpen, Open: func(c *reactor.Conn) { c.AfterFunc(0, func() { boom(c) }) }},
		"Do":    {EOF: conntest.StayOpen, Open: func(c *reactor.Conn) { _ = c.Handle().Do(boom) }},
	}
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		r.Network = "unix" // Over TCP the reset could overtake the peer's connect.
		bystander := conntest.Dial(t, r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr())
		for name, script := range scripts {
			end, peer := r.Pair(script, reactor.ConnConfig{})
			_, _ = peer.Write([]byte("x")) // The panic may have come already.
			peer.CloseWrite()
			panicked, ok := errors.AsType[*tasks.PanicError](end.Err())
			require.True(t, ok, name)
			require.Equal(t, "boom", panicked.Value)
			looptest.Reported(t, &r.Reports, tasks.ErrPanic)
			bystander.Echo(name)
		}

		end, peer := r.Pair(conntest.Script{Close: func(*reactor.Conn, error) { panic("boom") }}, reactor.ConnConfig{})
		peer.Hangup()
		require.NoError(t, end.Err())
		require.ErrorIs(t, r.Reports.Await(t, 1)[0], tasks.ErrPanic)
		bystander.Echo("OnClose")
	})
}

// C11
func TestPauseHoldsALittleAndThenPushesBack(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 6<<20)
		end, peer := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, smallSockets)
		poured := peer.Pour(data)
		awaitBytesRead(t, r, 64<<10)
		requireAsleep(t, r.Group)
		require.Less(t, r.Stats().BytesRead, uint64(mostHeld))
		require.Equal(t, []string{"open"}, end.Events())

		end.Do((*reactor.Conn).ResumeRead)
		require.NoError(t, testkit.Receive(t, poured))
		peer.CloseWrite()
		require.NoError(t, end.Err())
		require.True(t, bytes.Equal(data, end.Input()))
	})
}

// C9, C11
func TestPauseAndBackpressureAreIndependent(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	block := func() {
		peer.Stall()
		_, _ = end.Conn.Write(make([]byte, 1<<20))
		end.Conn.PauseRead()
	}
	block()
	peer.Send("a")
	end.Conn.ResumeRead()
	sim.Settle()
	require.Empty(t, end.Input(), "still unwritable")
	peer.Resume()
	require.Equal(t, "a", string(end.Input()))

	block()
	peer.Send("b")
	peer.Resume()
	require.Equal(t, "a", string(end.Input()), "still paused")
	end.Conn.ResumeRead()
	sim.Settle()
	require.Equal(t, "ab", string(end.Input()))
}

// C11
func TestPauseAndResumeInsideOnDataDoNotRepeatTheOffer(t *testing.T) {
	calls := 0
	_, _, peer := simPair(t, conntest.Script{Data: func(c *reactor.Conn, _ []byte) int {
		calls++
		c.PauseRead()
		c.ResumeRead()
		return 0
	}}, reactor.ConnConfig{})
	peer.Send("half a message")
	require.Equal(t, 1, calls)
}

// C11
func TestThousandsOfPausesLeaveANumberedStreamIntact(t *testing.T) {
	const count = 40_000
	var stream []byte
	for i := range uint32(count) {
		stream = append(binary.BigEndian.AppendUint32(stream, i), "filling"...)
	}
	size := len(stream) / count
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		var next uint32
		end, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			if len(in) < size {
				return 0
			}
			if binary.BigEndian.Uint32(in) != next {
				c.Abort(errTestCause)
			}
			next++
			if c.PauseRead(); next%8 == 0 {
				assert.NoError(t, c.Loop().Execute(c.ResumeRead))
			} else {
				c.ResumeRead()
			}
			return size
		}}, reactor.ConnConfig{})
		peer.Send(string(stream))
		peer.CloseWrite()
		require.NoError(t, end.Err())
		require.EqualValues(t, count, next)
	})
}

// C13
func TestUnusedInputAtEOFIsLentAndIsAnError(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: useNothing, EOF: func(c *reactor.Conn, rest []byte) {
			conntest.Echo(c, rest)
			reactor.BaseHandler{}.OnEOF(c, rest)
		}}, reactor.ConnConfig{})
		peer.Send("cut sho")
		peer.CloseWrite()
		peer.Expect("cut sho")
		peer.ExpectEOF()
		require.ErrorIs(t, end.Err(), io.ErrUnexpectedEOF)
	})
}

// C13
func TestWriteAndCloseAtOnceGivesEveryByteAndOneEOF(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		for _, size := range []int{1, 27 << 10, 4 << 20} {
			data := conntest.Noise(0, size)
			end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			_, err := peer.Write(data)
			require.NoError(t, err)
			peer.Hangup()
			require.NoError(t, end.Err())
			require.True(t, bytes.Equal(data, end.Input()))
			require.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
		}
	})
}

// C11, C13
func TestHalfClosedConnectionsCostNothingWhileHeldOpen(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		var paused []*conntest.End
		for range 4 {
			for _, open := range []func(*reactor.Conn){nil, (*reactor.Conn).PauseRead} {
				end, peer := r.Pair(conntest.Script{Open: open, EOF: conntest.StayOpen}, reactor.ConnConfig{})
				peer.Send("x")
				if peer.CloseWrite(); open == nil {
					end.Await("eof")
				} else {
					paused = append(paused, end)
				}
			}
		}
		requireAsleep(t, r.Group)
		for _, end := range paused {
			require.Equal(t, []string{"open"}, end.Events())
			end.Do((*reactor.Conn).ResumeRead)
			end.Await("eof")
			end.Do(func(c *reactor.Conn) { c.PauseRead(); c.ResumeRead() })
			end.Close()
			require.NoError(t, end.Err())
			require.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
		}
	})
}
