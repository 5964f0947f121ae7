package reactor_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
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

// C5
func TestSentWaitsForTheKernelToTakeEverything(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 2<<20)
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		var sent *tasks.Future[struct{}]
		end.Do(func(c *reactor.Conn) {
			assert.NoError(t, looptest.Err(c.Sent()), "nothing is queued")
			_, _ = c.Write(data)
			sent = c.Sent()
			_, _ = c.Write(data)
		})
		peer.ExpectBytes(data[:1000])
		require.False(t, sent.IsDone())
		require.False(t, sent.Cancel())
		peer.ExpectBytes(data[1000:])
		looptest.Value(t, sent)

		end.Do(func(c *reactor.Conn) {
			sent = c.Sent()
			assert.NoError(t, c.Close())
		})
		peer.Hangup()
		require.Error(t, end.Err(), "output was lost")
		require.ErrorIs(t, looptest.Outcome(t, sent), end.Err())
	})
}

// C7
func TestWriteCopiesAndAllKindsOfOutputLeaveInOrder(t *testing.T) {
	content := conntest.Noise(1, 1<<20)
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		f := fileOf(t, content)
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		var want []byte
		files := map[*tasks.Future[int64]]int{}
		end.Do(func(c *reactor.Conn) {
			for i, size := range []int{9000, 0, 1, 600, 700_000, 5, 70_000} {
				scratch := bytes.Clone(conntest.Noise(i, size))
				n, err := c.Write(scratch)
				assert.NoError(t, err)
				assert.Equal(t, size, n)
				clear(scratch)
				assert.NoError(t, c.WriteShared(conntest.Noise(100+i, size)))
				files[c.SendFile(f, int64(i), int64(size))] = size
				want = slices.Concat(want, conntest.Noise(i, size), conntest.Noise(100+i, size), content[i:i+size])
			}
			assert.NoError(t, f.Close())
			assert.NoError(t, c.Close())
		})
		peer.ExpectBytes(want)
		peer.ExpectEOF()
		for sent, size := range files {
			require.EqualValues(t, size, looptest.Value(t, sent))
		}
	})
}

// C7
func TestSmallWritesLeaveInOneBatch(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		before := r.Baseline().SelectorCalls
		end.Do(func(c *reactor.Conn) {
			for range 1000 {
				_, _ = c.Write([]byte("x"))
			}
		})
		peer.Expect(strings.Repeat("x", 1000))
		requireAsleep(t, r.Group)
		require.Less(t, r.Stats().SelectorCalls-before, uint64(50))
	})
}

// C5, C7
func TestSendFileThatCannotBeDoneAbortsTheConnection(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		short, closed := fileOf(t, []byte("short")), fileOf(t, nil)
		require.NoError(t, closed.Close())
		for _, c := range []struct {
			f      *os.File
			off, n int64
			want   string
		}{
			{short, 0, 8, "3 bytes shorter"},
			{short, -1, 1, "from offset -1"},
			{short, 1, math.MaxInt64, "bad setting"},
			{closed, 0, 1, "closed file"},
			{nil, 0, 1, "invalid argument"},
		} {
			end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			var sent *tasks.Future[int64]
			end.Do(func(conn *reactor.Conn) { sent = conn.SendFile(c.f, c.off, c.n) })
			require.ErrorContains(t, looptest.Outcome(t, sent), c.want)
			require.ErrorContains(t, end.Err(), c.want)
		}
	})
}

// C7
func TestRecordsSurviveATinySocketBuffer(t *testing.T) {
	data := conntest.Noise(0, 512<<10)
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		rest, sizes := data, rand.New(rand.NewPCG(1, 2))
		fill := func(c *reactor.Conn) {
			for len(rest) > 0 && c.Writable() {
				n, _ := c.Write(rest[:min(len(rest), 1+sizes.IntN(1<<sizes.IntN(15)))])
				rest = rest[n:]
			}
		}
		end, peer := r.DialledPair(conntest.Script{Open: fill, Drain: fill}, reactor.ConnConfig{Control: conntest.SocketBuffers(4 << 10)})
		for piece := range slices.Chunk(data, 997) {
			peer.ExpectBytes(piece)
		}
		require.Contains(t, end.Events(), "drain")
	})
}

// writeFromStack writes a record from each of depth frames, so the stack moves
// under the earlier ones. Every eighth is large enough to go straight to the socket.
func writeFromStack(c *reactor.Conn, depth int) {
	if depth > 0 {
		var record [9000]byte
		_, _ = c.Write(record[:copy(record[:], stackRecord(depth))])
		clear(record[:])
		writeFromStack(c, depth-1)
	}
}

func stackRecord(depth int) []byte {
	if depth%8 == 0 {
		return conntest.Noise(depth, 9000)
	}
	return conntest.Noise(depth, depth)
}

// C7. Race builds add checkptr.
func TestRecordsFromAGrowingStackAreIntact(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const depth = 300
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		end.Do(func(c *reactor.Conn) { writeFromStack(c, depth) })
		runtime.GC()
		for d := depth; d > 0; d-- {
			peer.ExpectBytes(stackRecord(d))
		}
	})
}

// C8
func TestWritableFollowsTheWatermarksExactly(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	c := end.Conn
	peer.Stall()
	_, _ = c.Write(make([]byte, 128<<10)) // The socket takes half.
	sim.Settle()
	require.Equal(t, 64<<10, c.Queued())
	require.True(t, c.Writable())
	_, _ = c.Write([]byte{0})
	require.False(t, c.Writable())
	peer.Resume()
	require.True(t, c.Writable())
	require.Equal(t, []string{"open", "drain"}, end.Events())
}

// C8
func TestDrainWaitsForTheLowWatermark(t *testing.T) {
	s, h := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
	peer := attachToSim(t, s, h, reactor.ConnConfig{})
	end := h.Next()
	peer.Stall()
	_, _ = end.Conn.Write(make([]byte, 129<<10))
	s.Turns(5)
	peer.Acknowledge(33 << 10)
	s.Turns(5)
	require.Equal(t, 32<<10, end.Conn.Queued())
	require.False(t, end.Conn.Writable())
	peer.Acknowledge(1)
	s.Turns(5)
	require.True(t, end.Conn.Writable())
	require.Equal(t, []string{"open", "drain"}, end.Events())
}

// C9
func TestWhoKeepsReadingWhileUnwritable(t *testing.T) {
	for _, c := range []struct {
		connect func(*reactortest.Sim, reactor.Handler, reactor.ConnConfig) *reactortest.Peer
		policy  reactor.ReadPolicy
		want    string
	}{
		{(*reactortest.Sim).Accept, 0, ""},
		{(*reactortest.Sim).Accept, reactor.KeepReading, "x"},
		{(*reactortest.Sim).Dial, 0, "x"},
		{(*reactortest.Sim).Dial, reactor.PauseReading, ""},
	} {
		t.Run("", func(t *testing.T) {
			h := conntest.Record(t, conntest.Script{})
			peer := c.connect(reactortest.New(t, reactor.Config{}), h, reactor.ConnConfig{WhenUnwritable: c.policy})
			peer.Stall()
			_, _ = peer.Conn().Write(make([]byte, 1<<20))
			peer.Send("x")
			require.Equal(t, c.want, string(h.Next().Input()))
		})
	}
}

// C9
func TestSetWhenUnwritableTakesEffectAtOnce(t *testing.T) {
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	peer.Stall()
	_, _ = end.Conn.Write(make([]byte, 1<<20))
	for _, step := range []struct {
		policy     reactor.ReadPolicy
		send, want string
	}{
		{reactor.PauseReading, "a", ""},
		{reactor.KeepReading, "b", "ab"},
		{0, "c", "ab"},
		{reactor.KeepReading, "d", "abcd"},
		{reactor.PauseReading, "e", "abcd"},
	} {
		end.Conn.SetWhenUnwritable(step.policy)
		sim.Settle()
		peer.Send(step.send)
		require.Equal(t, step.want, string(end.Input()))
	}
}

func TestBadSettingOfOneConnectionAbortsIt(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, misuse := range []func(*reactor.Conn){
			func(c *reactor.Conn) { c.SetWhenUnwritable(reactor.KeepReading + 1) },
			func(c *reactor.Conn) { c.SetBuffered(-1) },
		} {
			end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			end.Do(misuse)
			require.ErrorIs(t, end.Err(), reactor.ErrConfig)
			require.Len(t, r.Reports.Take(), 1)
		}
	})
}

// C9
func TestPlainEchoSurvivesAPeerThatNeverReads(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 6<<20)
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: smallSockets})
		peer := conntest.Dial(t, ln.Addr())
		peer.Pour(data)
		testkit.Eventually(t, "output backs up", func() bool { return r.Stats().QueuedOutput > 32<<10 })
		requireAsleep(t, r.Group)
		s := r.Stats()
		require.Less(t, s.BytesRead-s.BytesWritten, uint64(mostHeld), "held by the server")
		conntest.Dial(t, ln.Addr()).Echo("others are served")
		peer.ExpectBytes(data)
	})
}

// C9
func TestDialledEndThatSendsFirstDoesNotDeadlock(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 2<<20)
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: smallSockets})
		h := conntest.Record(t, conntest.Script{Open: func(c *reactor.Conn) {
			assert.NoError(t, errors.Join(c.WriteShared(data), c.CloseWrite()))
		}})
		r.Next().Dial(t.Context(), r.Network, ln.Addr().String(), h, smallSockets)
		end := h.Next()
		require.NoError(t, end.Err())
		require.True(t, bytes.Equal(data, end.Input()))
	})
}

// C8, C11
func TestRelayToAClientThatReadsNothingStaysFlat(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 8<<20)
		var source *conntest.End
		sink, client := r.Pair(conntest.Script{Drain: func(*reactor.Conn) { source.Conn.ResumeRead() }}, smallSockets)
		source, upstream := r.DialledPair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			if _, _ = sink.Conn.Write(in); !sink.Conn.Writable() {
				c.PauseRead()
			}
			return len(in)
		}}, reactor.ConnConfig{})
		source.Do(func(*reactor.Conn) {}) // The loop may now read source.
		upstream.Pour(data)
		testkit.Eventually(t, "output backs up", func() bool { return r.Stats().QueuedOutput > 32<<10 })
		requireAsleep(t, r.Group)
		s := r.Stats()
		require.Less(t, s.BytesRead-s.BytesWritten, uint64(mostHeld), "held by the relay")
		client.ExpectBytes(data)
	})
}

// C10
func TestOutputPastTheBoundAbortsAndLeavesNoHole(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 4<<20)
		cfg := smallSockets
		cfg.MaxOutput = 1 << 20
		end, peer := r.Pair(conntest.Script{}, cfg)
		end.Do(func(c *reactor.Conn) {
			var err error
			for at := 0; err == nil && at < len(data); at += 64 << 10 {
				_, err = c.Write(data[at : at+64<<10])
			}
			assert.ErrorIs(t, err, reactor.ErrOutputFull)
			_, err = c.Write([]byte("after the hole"))
			assert.ErrorIs(t, err, net.ErrClosed)
		})
		require.ErrorIs(t, end.Err(), reactor.ErrOutputFull)
		require.ErrorContains(t, end.Err(), "MaxOutput")
		got, _ := io.ReadAll(peer) // It ends in a reset.
		require.True(t, bytes.HasPrefix(data, got))
	})
}

// C8, C10
func TestFilesCountTowardTheWatermarkButNotTheBound(t *testing.T) {
	content := conntest.Noise(0, 1<<20)
	sim, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{MaxOutput: 1000})
	peer.Stall()
	end.Conn.SendFile(fileOf(t, content), 0, 1<<20)
	require.False(t, end.Conn.Writable())
	require.NoError(t, end.Conn.WriteShared(content[:1000]))
	sim.Settle()
	peer.Resume()
	peer.Expect(string(content) + string(content[:1000]))
}

// C10
func TestDefaultOutputBoundIs64MiB(t *testing.T) {
	_, end, _ := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	for range 4 {
		require.NoError(t, end.Conn.WriteShared(conntest.Noise(0, 16<<20)))
	}
	require.ErrorIs(t, end.Conn.WriteShared([]byte{0}), reactor.ErrOutputFull)
}
