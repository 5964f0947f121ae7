package reactor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// C12
func TestHandleKeepsItsCallersOrder(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h, scratch := end.Handle(), []byte("a")
		for range 500 {
			scratch[0] = 'a'
			require.NoError(t, h.Send(t.Context(), scratch))
			scratch[0] = 'c'
			require.NoError(t, h.Do(func(c *reactor.Conn) { _, _ = c.Write([]byte("b")) }))
			require.NoError(t, h.TrySend(scratch))
		}
		require.NoError(t, h.Close())
		require.ErrorIs(t, h.TrySend(scratch), net.ErrClosed)
		peer.Expect(strings.Repeat("abc", 500))
		peer.ExpectEOF()
	})
}

// C12
func TestSendWaitsUntilTheConnectionIsWritable(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 2<<20)
		end, peer := r.Pair(conntest.Script{}, smallSockets)
		h := end.Handle()
		end.Write(data)
		require.ErrorIs(t, h.TrySend([]byte("refused")), reactor.ErrUnwritable)
		looptest.Run(t, conntest.New(t, reactor.Config{}), func() {
			assert.ErrorIs(t, h.Send(t.Context(), []byte("on another I/O loop")), reactor.ErrUnwritable)
		})
		brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, h.Send(brief, []byte("given up")), context.DeadlineExceeded)

		sent := make(chan error, 1)
		go func() { sent <- h.Send(t.Context(), data) }()
		peer.ExpectBytes(data)
		require.NoError(t, testkit.Receive(t, sent))
		peer.ExpectBytes(data[:100])

		go func() { sent <- h.Send(t.Context(), data) }()
		peer.Hangup()
		require.ErrorIs(t, testkit.Receive(t, sent), net.ErrClosed)
	})
}

// C12
func TestBytesOnTheirWayToTheLoopCountAsQueued(t *testing.T) {
	_, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{HighWater: 10, MaxOutput: 100})
	h := end.Conn.Handle()
	require.ErrorIs(t, h.TrySend(make([]byte, 101)), reactor.ErrOutputFull)
	require.NoError(t, h.TrySend([]byte("eleven long")))
	require.Equal(t, 11, end.Conn.Queued())
	require.ErrorIs(t, h.TrySend([]byte("!")), reactor.ErrUnwritable)
	require.NoError(t, end.Conn.Close())
	require.Equal(t, "eleven long", peer.Received(), "what was taken is sent")
}

// C10, C12
func TestAcceptedSendSurvivesTheLoopsOwnWrites(t *testing.T) {
	_, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{HighWater: 10, MaxOutput: 20})
	require.NoError(t, end.Conn.Handle().TrySend([]byte("fifteen of them")))
	_, err := end.Conn.Write([]byte("nine more"))
	require.NoError(t, err)
	require.Equal(t, "nine morefifteen of them", peer.Received())
}

// C8, C12: a relay between two loops has nothing else to resume on.
func TestDrainFollowsEveryRefusedSend(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h, data := end.Handle(), conntest.Noise(0, 65<<10) // The socket takes it at once, so none is ever queued on the loop.
		release := looptest.Block(t, r)
		require.NoError(t, h.TrySend(data))
		require.ErrorIs(t, h.TrySend(data), reactor.ErrUnwritable)
		release()
		peer.ExpectBytes(data)
		end.Await("drain")
		require.NoError(t, h.TrySend(data))
	})
}

// C12
func TestSmallSendsDoNotKeepTheMemoryOfALargeOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // So that a sync.Pool returns what it was last given.
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const large = 8 << 20
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h, data, before := end.Handle(), conntest.Noise(0, large), liveHeap()
		var after runtime.MemStats
		for _, n := range []int{large, 1, 1, 1} {
			require.NoError(t, h.Send(t.Context(), data[:n]))
			peer.ExpectBytes(data[:n])
			looptest.Run(t, r, looptest.Nothing)
			runtime.GC() // Only once, so a pool keeps what is in steady use.
		}
		runtime.ReadMemStats(&after)
		require.Less(t, after.HeapAlloc, before+large/2)
	})
}

// C12
func TestFullTaskQueueRefusesNeitherCloseNorDo(t *testing.T) {
	conntest.Each(t, reactor.Config{QueueLimit: 1}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h, ran := end.Handle(), 0
		release := looptest.Block(t, r)
		require.NoError(t, r.Execute(looptest.Nothing))
		require.ErrorIs(t, r.Execute(looptest.Nothing), tasks.ErrQueueFull)
		require.ErrorIs(t, h.Do(nil), tasks.ErrNilTask)

		count := func(c *reactor.Conn) { ran++; c.Abort(errTestCause) } // So all but one find it closed.
		accepted := 0
		for h.Do(count) == nil {
			accepted++
		}
		require.Equal(t, 1<<16, accepted)
		require.NoError(t, h.Close())
		release()
		require.Error(t, peer.Drain())
		require.ErrorIs(t, end.Err(), errTestCause)
		testkit.Eventually(t, "the queue has room", func() bool { return r.Pending() == 0 })
		looptest.Run(t, r, func() { assert.Equal(t, accepted, ran) })
	})
}

// C12, C16
func TestSendsThatRaceACloseEachHaveOneOutcome(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		const senders, size = 8, 500
		for round := range 10 {
			end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			h, enough := end.Handle(), make(chan struct{})
			var taken, arrived [senders]int
			together(t, senders+2, func(i int) error {
				switch i {
				case senders:
					<-enough
					return h.Close()
				case senders + 1:
					record := make([]byte, size)
					for n := 0; ; n++ {
						if n == 20*round {
							close(enough)
						}
						if _, err := io.ReadFull(peer, record); errors.Is(err, io.EOF) {
							return peer.Close()
						} else if from := record[0]; err != nil || !bytes.Equal(record[1:], conntest.Noise(arrived[from], size-1)) {
							return fmt.Errorf("record %d is torn or out of order: %w", n, errors.Join(err, h.Close()))
						}
						arrived[record[0]]++
					}
				}
				for {
					err := h.Send(t.Context(), append([]byte{byte(i)}, conntest.Noise(taken[i], size-1)...))
					if errors.Is(err, net.ErrClosed) {
						return nil
					} else if err != nil {
						return err
					}
					taken[i]++
				}
			})
			require.Equal(t, taken, arrived)
			require.NoError(t, end.Err())
		}
	})
}

// C12
func TestWaitSentServesManyCallersWhileSomeGiveUp(t *testing.T) {
	const senders, each = 8, 200
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h := end.Handle()
		together(t, senders, func(i int) (err error) {
			for n := 0; n < each && err == nil; n++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*n)*100*time.Nanosecond)
				err = h.Send(t.Context(), []byte("x"))
				if h.WaitSent(ctx) != nil {
					err = errors.Join(err, h.WaitSent(t.Context()))
				}
				cancel()
			}
			return err
		})
		peer.ExpectBytes(bytes.Repeat([]byte("x"), senders*each))
	})
}
