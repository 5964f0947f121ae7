package reactor_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestDetachKeepsTheSocketOptions(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{Control: conntest.Setting(
			conntest.Option{Level: syscall.IPPROTO_TCP, Name: syscall.TCP_NODELAY},
			conntest.Option{Level: syscall.SOL_SOCKET, Name: syscall.SO_KEEPALIVE},
			conntest.Option{Level: syscall.IPPROTO_TCP, Name: syscall.TCP_KEEPIDLE, Value: 99},
		)})
		nc := conntest.NewPeer(t, looptest.Value(t, detach(end)))
		assert.Equal(t, conntest.Tuning{Idle: 99, Interval: 15}, conntest.TuningOf(t, nc))
	})
}
