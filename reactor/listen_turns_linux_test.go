package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestEpollReadsAWaitingRequestInTheTurnThatAcceptsIt(t *testing.T) {
	r := conntest.New(t, reactor.Config{Backend: reactor.Epoll})
	turns := make(chan uint64, 2)
	ln := r.Serve(conntest.Record(t, conntest.Script{
		Open: func(c *reactor.Conn) { turns <- c.Loop().Stats().Turns },
		Data: func(c *reactor.Conn, in []byte) int {
			turns <- c.Loop().Stats().Turns
			return len(in)
		},
	}), reactor.ListenConfig{})
	release := looptest.Block(t, r)
	peer := conntest.Dial(t, ln.Addr())
	peer.Send("?")
	peer.AwaitAcknowledged()
	release()
	assert.Equal(t, testkit.Receive(t, turns), testkit.Receive(t, turns))
}
