package netconn_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
)

func TestOnlyTheLatestDeadlineCounts(t *testing.T) {
	const soon, wanted = 5 * time.Millisecond, 30 * time.Millisecond
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, _ := pair(t, g, reactor.ConnConfig{})
		for _, earlier := range []time.Duration{time.Hour, soon, -time.Hour} {
			require.NoError(t, c.SetReadDeadline(time.Now().Add(earlier)))
			require.NoError(t, c.SetReadDeadline(time.Time{}))
			at := time.Now().Add(wanted)
			require.NoError(t, c.SetReadDeadline(at))
			read := start(func() error { return readByte(c) })
			require.ErrorIs(t, testkit.Receive(t, read), os.ErrDeadlineExceeded)
			require.False(t, time.Now().Before(at), "it came early")
		}
	})
}
