//go:build linux

package load

import (
	"bytes"
	"fmt"
	"math/rand/v2"
)

// period is prime, so that no two buffers of a usual size hold the same bytes.
const period = 65521

// text is an endless random stream. Each connection sends it from a place of its
// own, so a byte that is lost, repeated, reordered or sent to the wrong client
// shows, and nothing that was sent needs to be kept.
type text []byte

// newText returns a text that can be read up to window bytes at a time.
func newText(window int) text {
	t := make(text, period+window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(t[:period]) // Never fails.
	for n := period; n < len(t); n += period {
		copy(t[n:], t[:period])
	}
	return t
}

// at returns n bytes of a connection's stream, from offset on.
func (t text) at(conn int, offset int64, n int) []byte {
	const stride = 40499 // Puts neighbouring connections far apart.
	return t[(int64(conn)*stride+offset)%period:][:n]
}

// check compares got with a connection's stream from offset on.
func (t text) check(conn int, offset int64, got []byte) error {
	want := t.at(conn, offset, len(got))
	if bytes.Equal(got, want) {
		return nil
	}
	i := 0
	for got[i] == want[i] {
		i++
	}
	return fmt.Errorf("wrong echo: byte %d was sent as %#02x and came back as %#02x", offset+int64(i), want[i], got[i])
}
