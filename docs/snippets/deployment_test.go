package snippets_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/reactor"
)

func TestLogTheBackend(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		logged := captureLog(t)
		backend, whyNot := group.Backend()
		slog.Info("serving", "backend", backend, "why_not_io_uring", whyNot)
		assert.Contains(t, logged.String(), "backend="+backend.String())
	})
}

func TestOptionForOneConnection(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ln := listen(t, group, opener{open: func(c *reactor.Conn) {
			err := c.Control(func(fd uintptr) error {
				return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 20_000)
			})
			fmt.Fprint(c, err)
		}})
		exchange(t, connect(t, ln.Addr()), "", "<nil>")
	})
}
