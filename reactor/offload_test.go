package reactor_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// offloadAnswer offloads work that waits for release, and then writes answer.
func offloadAnswer(c *reactor.Conn, release <-chan struct{}, answer string) {
	reactor.Offload(c, nil, answerAfter(release, answer), writeAnswer(c))
}

func answerAfter(release <-chan struct{}, answer string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		select {
		case <-release:
			return answer, nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

func writeAnswer(c *reactor.Conn) func(string, error) {
	return func(answer string, _ error) { _, _ = c.Write([]byte(answer)) }
}

// C13, C23
func TestOffloadAnswersInCallOrderEvenAfterEOF(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		first, rest := make(chan struct{}), make(chan struct{})
		end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			offloadAnswer(c, first, "1")
			offloadAnswer(c, rest, "2")
			reactor.OffloadUnordered(c, nil, answerAfter(rest, "unordered"), writeAnswer(c))
		}}, reactor.ConnConfig{})
		peer.CloseWrite()
		end.Await("eof")
		close(rest)
		peer.Expect("unordered")
		requireAsleep(t, r.Group)
		close(first)
		peer.Expect("12")
		peer.ExpectEOF()
		require.NoError(t, end.Err())
	})
}

// C23
func TestThenGetsEachKindOfFailureOnceAndNeverInline(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		workers := looptest.Workers(t, reactor.ExecutorConfig{Workers: 1, OnError: r.Reports.Add})
		gone := looptest.Workers(t, reactor.ExecutorConfig{Workers: 1})
		require.NoError(t, gone.Close())
		fail := func(context.Context) (int, error) {
			assert.False(t, r.Next().InLoop())
			return 0, errTestCause
		}
		boom := func(context.Context) (int, error) { panic("boom") }
		exit := func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }

		end, peer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		var errs looptest.Log[error]
		end.Do(func(c *reactor.Conn) {
			then := func(_ int, err error) {
				assert.True(t, c.Loop().InLoop())
				errs.Add(err)
			}
			reactor.Offload(c, gone, fail, then)
			reactor.Offload(c, nil, nil, then)
			reactor.Offload(c, workers, fail, then)
			reactor.Offload(c, workers, boom, then)
			reactor.Offload(c, nil, boom, then)
			reactor.Offload(c, nil, exit, then)
			assert.Zero(t, errs.Len())
		})
		for i, err := range errs.Await(t, 6) {
			want := []error{tasks.ErrShutdown, tasks.ErrNilTask, errTestCause, tasks.ErrPanic, tasks.ErrPanic, errors.New("Goexit")}[i]
			require.ErrorContains(t, err, want.Error())
		}
		require.Len(t, r.Reports.Await(t, 2), 2)
		peer.Echo("unharmed")
		require.Zero(t, errs.Len())
	})
}

// C23
func TestWorkIsCancelledWithItsConnectionAndThenStillRuns(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		answered := make(chan error, 1)
		end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			reactor.Offload(c, nil, answerAfter(nil, ""), func(_ string, err error) { answered <- err })
		}}, reactor.ConnConfig{})
		peer.Reset()
		require.ErrorIs(t, testkit.Receive(t, answered), syscall.ECONNRESET)
		require.Contains(t, end.Events(), "close")
	})
}

// C23
func TestThenRunsEvenIfTheLoopHasTerminated(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		release, answered := make(chan int), make(chan error, 1)
		r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			reactor.Offload(c, nil, func(context.Context) (int, error) { return <-release, nil }, func(int, error) {
				_, err := c.Write([]byte("late"))
				answered <- err
			})
		}}, reactor.ConnConfig{})
		looptest.Value(t, r.Shutdown(0, 0))
		close(release)
		require.ErrorIs(t, testkit.Receive(t, answered), net.ErrClosed)
	})
}

// C11, C23
func TestReadingPausesAt64OutstandingCalls(t *testing.T) {
	release, calls := make(chan struct{}), 0
	sim, end, peer := simPair(t, conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
		calls++
		offloadAnswer(c, release, string(in[:1]))
		return 1
	}}, reactor.ConnConfig{})
	requests := strings.Repeat("0123456789", 20)
	peer.Send(requests)
	end.Conn.PauseRead()
	end.Conn.ResumeRead()
	sim.Settle()
	require.Equal(t, 64, calls)
	close(release)
	peer.Expect(requests)
}

// C23, G11
func TestThenThatKillsItsLoopStrandsNoOther(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		release, answered := make(chan struct{}), make(chan error, 1)
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) {
			reactor.Offload(c, nil, answerAfter(release, ""), func(string, error) { runtime.Goexit() })
			reactor.Offload(c, nil, nil, func(_ string, err error) { answered <- err }) // Done first.
		})
		close(release)
		require.ErrorIs(t, testkit.Receive(t, answered), tasks.ErrNilTask)
		require.ErrorIs(t, looptest.Outcome(t, r.Terminated()), tasks.ErrLoopDied)
		looptest.Reported(t, &r.Reports, tasks.ErrLoopDied)
	})
}
