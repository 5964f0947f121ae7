package netconn_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// burstSize is how much a talker sends before it waits for its peer, which lets the loop sleep.
const burstSize = 150_000

// talker sends one stream by each of the ways that a goroutine has to its connection.
type talker struct {
	sharedConn
	handle reactor.Handle
	random *rand.Rand
}

func (c talker) sendBurst(rest []byte) (err error) {
	for len(rest) > 0 && err == nil {
		piece := rest[:min(len(rest), 1+c.random.IntN(1<<c.random.IntN(18)))]
		rest = rest[len(piece):]
		switch c.random.IntN(8) {
		case 0:
			err = c.handle.Send(context.Background(), piece)
		case 1:
			err = c.inner.Loop().Execute(func() { _, _ = c.inner.Write(piece) })
		default:
			_, err = c.Write(piece)
		}
	}
	return err
}

// talk goes on until the connection fails, and returns what Read says then.
func (c talker) talk() error {
	for rest := plenty; ; rest = rest[burstSize:] {
		sendErr := c.sendBurst(rest[:burstSize])
		if err := readByte(c); err != nil {
			return err
		}
		if sendErr != nil {
			return errors.New("a burst was answered, but its send had failed: " + sendErr.Error())
		}
	}
}

// hearOut checks and answers so many bursts, and resets the connection during the next.
func hearOut(peer *net.TCPConn, bursts int) (err error) {
	defer func() { err = errors.Join(err, peer.SetLinger(0), peer.Close()) }()
	got := make([]byte, burstSize)
	for i := range bursts {
		if _, err := io.ReadFull(peer, got); err != nil {
			return err
		}
		if !bytes.Equal(got, plenty[i*burstSize:][:burstSize]) {
			return fmt.Errorf("burst %d is not what was sent", i)
		}
		if _, err := peer.Write([]byte{0}); err != nil {
			return err
		}
	}
	return errorOf(peer.Read(got[:1]))
}

// T2, C28, L14
func TestWritesKeepTheirOrderWhileTheLoopComesAndGoes(t *testing.T) {
	const talkers, bursts = 4, 10
	backends.RequireAll(t)
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 1, BufferBudget: 1 << 30})
		var talks, hearings []<-chan error
		for i := range talkers {
			c, peer := sharedPair(t, g)
			handle := make(chan reactor.Handle, 1)
			require.NoError(t, g.Execute(func() {
				c.inner.SetTimeouts(reactor.Timeouts{Idle: time.Duration(i%2) * time.Hour})
				handle <- c.inner.Handle()
			}))
			talks = append(talks, start(talker{c, testkit.Receive(t, handle), rand.New(rand.NewPCG(0, uint64(i)))}.talk))
			hearings = append(hearings, start(func() error { return hearOut(peer.Conn.(*net.TCPConn), bursts*(1+i)) }))
		}
		for i := range talkers {
			_, err := g.Rebuild(backends.Toward(g, []reactor.Backend{reactor.Epoll, reactor.IOURing}[i%2])).Wait(t.Context())
			require.NoError(t, err)
			require.NoError(t, testkit.Receive(t, hearings[i]))
			assert.ErrorIs(t, testkit.Receive(t, talks[i]), syscall.ECONNRESET)
		}
		testkit.Eventually(t, "nothing is held", func() bool {
			s := g.Stats()
			return s.Connections == 0 && s.QueuedOutput == 0 && s.Buffered == 0
		})
	})
}
