package mailbox_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/endpoint/mailbox"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

const limit = 10

// socket is an Owner whose output leaves when the test says so. The test is its loop.
type socket struct {
	mailbox.Mailbox
	sim        *looptest.Sim
	output     []byte
	sizes      []int
	sent       int
	drainsOwed int
	held       atomic.Int64
}

func newSocket(t *testing.T) *socket {
	s := &socket{sim: looptest.NewSim(t, reactor.Config{})}
	s.Init(owner{s})
	return s
}

func (s *socket) trySend(text string) error {
	return s.TrySend(mailbox.Message{Data: []byte(text), Cost: len(text)})
}

func (s *socket) transmit(n int) {
	s.sent += n
	s.Update()
}

type owner struct{ *socket }

func (o owner) Core() *executor.Core { return executor.Cores(o.sim.Loop)[0] }
func (o owner) Held() *atomic.Int64  { return &o.held }
func (o owner) OweDrain()            { o.drainsOwed++ }
func (owner) Call(fn func())         { fn() }
func (owner) Close() error           { return nil }

func (owner) Admit(cost int, b mailbox.Backlog) error {
	if b.Cost+cost > limit {
		return mailbox.ErrUnwritable
	}
	return nil
}

func (o owner) Deliver(mail *mailbox.Mail) (int64, bool) {
	o.output = append(o.output, mail.Data...)
	for _, d := range mail.Datagrams {
		o.sizes = append(o.sizes, d.Size)
	}
	return int64(len(o.output)), true
}

func (o owner) Output() mailbox.Output {
	return mailbox.Output{Backlog: mailbox.Backlog{Cost: len(o.output) - o.sent}, ResumeAt: limit / 2, Sent: int64(o.sent)}
}

func TestMailboxIsIdleOnlyWhenItHasNothingToRemember(t *testing.T) {
	s := newSocket(t)
	for range 3 { // Its totals start again from zero each time, while the socket's go on.
		require.True(t, s.Idle())
		require.NoError(t, s.trySend("four"))
		require.Equal(t, 4, s.InTransit())
		s.sim.Turn()
		require.Zero(t, s.InTransit())
		s.transmit(3)
		require.False(t, s.Idle())

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, s.WaitSent(ended), context.Canceled)
		s.transmit(1)
		require.NoError(t, s.WaitSent(ended))
	}

	require.NoError(t, s.Do(func() {}))
	require.False(t, s.Idle())
	s.sim.Turn()
	require.True(t, s.Idle())

	s.RefuseAll()
	s.Update()
	require.ErrorIs(t, s.trySend("late"), net.ErrClosed)
	require.ErrorIs(t, s.Do(func() {}), net.ErrClosed)
}

func TestRefusedSenderIsOwedOneDrain(t *testing.T) {
	s := newSocket(t)
	require.NoError(t, s.trySend("eight by"))
	require.ErrorIs(t, s.trySend("three"), mailbox.ErrUnwritable)
	s.sim.Turn()
	s.transmit(8)
	require.Equal(t, 1, s.drainsOwed)
	require.True(t, s.Idle())
}

func TestDatagramsThatShareAPostKeepTheirSizes(t *testing.T) {
	s := newSocket(t)
	for _, text := range []string{"ab", "", "c"} {
		require.NoError(t, s.TrySend(mailbox.Message{Data: []byte(text), Cost: 1, To: new(selector.Destination)}))
	}
	s.sim.Turn()
	require.Equal(t, "abc", string(s.output))
	require.Equal(t, []int{2, 0, 1}, s.sizes)
}
