package netconn_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// wrap returns a Conn of end's connection, whose handler stays as it is.
func wrap(end *conntest.End) (nc *netconn.Conn, feed reactor.Handler) {
	end.Do(func(c *reactor.Conn) { nc, feed = netconn.Wrap(c) })
	testkit.Renew(nc.SetDeadline)
	return nc, feed
}

func TestWrapWithItsFeedAsTheHandlerIsAWholeConn(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{MaxOutput: 100 << 10})
		nc, feed := wrap(end)
		end.Do(func(c *reactor.Conn) { c.SetHandler(feed) })
		assert.Equal(t, peer.RemoteAddr().String(), nc.LocalAddr().String())

		data := conntest.Noise(1, 8<<20)
		written := start(func() error { return errorOf(nc.Write(data)) })
		poured := peer.Pour(data)
		require.NoError(t, conntest.Verify(nc, data), "reading goes on while the peer takes nothing")
		peer.ExpectBytes(data)
		require.NoError(t, errors.Join(testkit.Receive(t, written), testkit.Receive(t, poured)))

		peer.CloseWrite()
		require.Equal(t, io.EOF, readByte(nc))
		require.NoError(t, nc.Close())
		peer.ExpectEOF()
	})
}

func TestWrapReadsOnlyWhatItIsFed(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var feed reactor.Handler
		end, peer := r.Pair(conntest.Script{
			Data: func(c *reactor.Conn, in []byte) int {
				line, _, whole := bytes.Cut(in, []byte("\n"))
				if !whole {
					return 0
				}
				return feed.OnData(c, line) + 1
			},
			Close: func(c *reactor.Conn, err error) { feed.OnClose(c, err) },
		}, reactor.ConnConfig{})
		var nc *netconn.Conn
		end.Do(func(c *reactor.Conn) { nc, feed = netconn.Wrap(c) })

		peer.Send("one\n\ntwo\nnever fed")
		peer.AwaitAcknowledged()
		peer.Reset()
		got, err := io.ReadAll(nc)
		assert.Equal(t, "onetwo", string(got))
		assertOpError(t, err, "read", end.Err())
	})
}

func TestFeedPausesUntilItsInputIsReadOrEnded(t *testing.T) {
	data := conntest.Noise(2, 300<<10)
	for name, lift := range map[string]func(*conntest.End, *netconn.Conn, reactor.Handler){
		"Read": func(_ *conntest.End, nc *netconn.Conn, _ reactor.Handler) {
			assert.NoError(t, conntest.Verify(nc, data))
		},
		"OnEOF": func(end *conntest.End, _ *netconn.Conn, feed reactor.Handler) {
			end.Do(func(c *reactor.Conn) { feed.OnEOF(c, nil) })
		},
		"OnClose": func(end *conntest.End, _ *netconn.Conn, feed reactor.Handler) {
			end.Do(func(c *reactor.Conn) { feed.OnClose(c, nil) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
				nc, feed := wrap(end)
				end.Do(func(c *reactor.Conn) {
					assert.Equal(t, len(data), feed.OnData(c, data))
					c.ResumeRead() // The caller's pauses are separate.
				})
				peer.Send("next")
				awaitBytesRead(t, r.Group, len("next"))
				require.Empty(t, end.Input())

				lift(end, nc, feed)
				end.Await("data")
			})
		})
	}
}

func TestReadingAWrappedConnLeavesTheCallersPause(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		nc, feed := wrap(end)
		data := conntest.Noise(3, 300<<10)
		end.Do(func(c *reactor.Conn) {
			feed.OnData(c, data)
			c.PauseRead()
		})
		require.NoError(t, conntest.Verify(nc, data))
		end.Do(func(*reactor.Conn) {}) // Behind the end of the feed's pause.
		peer.Send("next")
		awaitBytesRead(t, r.Group, len("next"))
		require.Empty(t, end.Input())
	})
}

func TestEarlyOnCloseEndsOnlyTheWrappedConn(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		nc, feed := wrap(end)
		first := errors.New("first")
		end.Do(func(c *reactor.Conn) {
			feed.OnData(c, []byte("in time"))
			feed.OnClose(c, first)
			feed.OnData(c, []byte("too late"))
			feed.OnClose(c, errors.New("second"))
		})
		got, err := io.ReadAll(nc)
		assert.Equal(t, "in time", string(got))
		assertOpError(t, err, "read", first)
		assertOpError(t, errorOf(nc.Write([]byte("refused"))), "write", first)
		peer.Echo("the handler goes on")
	})
}
