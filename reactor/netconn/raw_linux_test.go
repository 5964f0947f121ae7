package netconn_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
)

// C34
func TestControlReachesTheSocket(t *testing.T) {
	besideNet(t, func(t *testing.T, c net.Conn, _ *net.TCPConn) {
		require.NoError(t, conntest.Setting(conntest.Option{Level: syscall.IPPROTO_TCP, Name: syscall.TCP_KEEPIDLE, Value: 99})("", "", raw(t, c)))
		assert.Equal(t, 99, conntest.TuningOf(t, c).Idle)
		assert.PanicsWithValue(t, "boom", func() { _ = raw(t, c).Control(func(uintptr) { panic("boom") }) })
		assert.NoError(t, errorOf(c.Write([]byte("still open"))))
	})
}
