//go:build unix

package portable

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// The answers are those of poll_callback in XNU's bsd/kern/sys_generic.c.
func TestOnMacOSOnlyBothEndsMakeAHangUp(t *testing.T) {
	const (
		either                  = selector.Readable | selector.Writable
		inputEnded, outputEnded = unix.POLLIN | unix.POLLHUP, unix.POLLHUP
	)
	for name, c := range map[string]struct {
		in, out int16
		want    selector.Events
	}{
		"the peer's FIN":             {inputEnded, unix.POLLOUT, either},
		"the peer's FIN and no room": {inputEnded, 0, selector.Readable},
		"our FIN":                    {0, outputEnded, selector.Writable},
		"a reset":                    {inputEnded, outputEnded, either | selector.Failed | selector.HangUp},
	} {
		assert.Equal(t, c.want, readiness(either|selector.Failed, c.in, c.out), name)
	}
}
