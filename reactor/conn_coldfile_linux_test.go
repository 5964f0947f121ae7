package reactor_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// C7
func TestFileThatWasDroppedFromThePageCacheArrivesWhole(t *testing.T) {
	const size, small = 5 << 20, 1000
	content := conntest.Noise(0, size)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := fileOf(t, content)
		require.NoError(t, f.Sync())
		for _, secure := range []*tls.Config{nil, conntest.SelfSigned()} {
			require.NoError(t, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
			h := conntest.Record(t, conntest.Script{Open: func(c *reactor.Conn) {
				c.SendFile(f, size-small, small)
				c.SendFile(f, 1, size-1)
				_ = c.Close()
			}})
			peer := conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}}).Addr())
			if secure != nil {
				peer = conntest.NewPeer(t, tls.Client(peer.Conn, secure))
			}
			peer.ExpectBytes(content[size-small:])
			peer.ExpectBytes(content[1:])
			peer.ExpectEOF()
			peer.Hangup()
			assert.NoError(t, h.Next().Err())
		}
	})
}
