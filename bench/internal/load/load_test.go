//go:build linux

package load_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/internal/testkit"
)

// server echoes what its tamper function makes of each read.
type server struct {
	addr         string
	conns, bytes atomic.Int64
}

// tamper gets the bytes that a connection read after its first offset bytes.
// Returning nil closes the connection.
type tamper func(in []byte, offset int) []byte

func faithful(in []byte, _ int) []byte { return in }

func serve(t *testing.T, secure *tls.Config, change tamper) *server {
	s := new(server)
	s.addr = listen(t, secure, func(c net.Conn) {
		s.conns.Add(1)
		s.echo(c, change)
	})
	return s
}

// listen runs handle for each connection, which it then closes, and returns the address.
func listen(t *testing.T, secure *tls.Config, handle func(net.Conn)) string {
	testkit.CheckLeaks(t)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	if secure != nil {
		ln = tls.NewListener(ln, secure)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			c, err := ln.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer func() { _ = c.Close() }()
				handle(c)
			})
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, ln.Close())
		running.Wait()
	})
	return ln.Addr().String()
}

func (s *server) echo(c io.ReadWriter, change tamper) {
	for buffer, offset := make([]byte, 32<<10), 0; ; {
		n, err := c.Read(buffer)
		if err != nil {
			return
		}
		s.bytes.Add(int64(n))
		out := change(buffer[:n], offset)
		if _, err := c.Write(out); err != nil || out == nil {
			return
		}
		offset += n
	}
}

func drive(ctx context.Context, cfg load.Config, d time.Duration) (load.Totals, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, testkit.WaitLimit)
	g, err := load.Open(ctx, cfg)
	if err != nil {
		return load.Totals{}, err
	}
	defer g.Close()
	err = g.Run(ctx, d)
	return g.Totals(), err
}

func TestCountsExactlyTheRequestsThatTheServerSaw(t *testing.T) {
	secure, err := echo.SelfSigned()
	require.NoError(t, err)
	trusting := &tls.Config{InsecureSkipVerify: true}
	for name, cfg := range map[string]load.Config{
		"one byte":               {Conns: 1, Size: 1, Pipeline: 1},
		"pipelined on 3 threads": {Conns: 20, Size: 100, Pipeline: 7, Threads: 3},
		"beyond socket buffers":  {Conns: 1, Size: 4 << 20, Pipeline: 3},
		"churn":                  {Conns: 4, Size: 64, Pipeline: 2, Churn: true},
		"TLS":                    {Conns: 3, Size: 100 << 10, Pipeline: 2, TLS: trusting},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, map[*tls.Config]*tls.Config{trusting: secure}[cfg.TLS], faithful)
			cfg.Addr = s.addr
			totals, err := drive(t.Context(), cfg, 20*time.Millisecond)
			require.NoError(t, err)
			conns := int64(cfg.Conns)
			assert.GreaterOrEqual(t, totals.Requests, conns*int64(cfg.Pipeline))
			assert.Equal(t, s.bytes.Load(), (totals.Requests+conns)*int64(cfg.Size), "Open echoes once on each connection")
			if cfg.Churn {
				conns += totals.Requests / int64(cfg.Pipeline)
			}
			assert.Equal(t, conns, s.conns.Load())
		})
	}
}

func TestLargeRequestsAreNotCopied(t *testing.T) {
	s := serve(t, nil, faithful)
	cfg := load.Config{Addr: s.addr, Conns: 4, Size: 4 << 20, Pipeline: 4}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := drive(t.Context(), cfg, time.Millisecond)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, int(after.TotalAlloc-before.TotalAlloc), 2*cfg.Size*cfg.Pipeline, "the connections share one text")
}

func TestEveryKindOfWrongEchoIsCaught(t *testing.T) {
	const size = 64
	var previous []byte
	for want, wrong := range map[string]func(in []byte) []byte{
		"wrong echo: byte 191 was sent as": func(in []byte) []byte { in[size-1] ^= 1; return in },
		"wrong echo: byte 128 was sent as": func([]byte) []byte { return previous },
		"more bytes came back":             func(in []byte) []byte { return append(in, 0) },
		"closed by the server":             func([]byte) []byte { return nil },
	} {
		t.Run(want, func(t *testing.T) {
			s := serve(t, nil, func(in []byte, offset int) []byte {
				if offset == 2*size {
					return wrong(in)
				}
				previous = append(previous[:0], in...)
				return in
			})
			_, err := drive(t.Context(), load.Config{Addr: s.addr, Conns: 1, Size: size, Pipeline: 1}, testkit.WaitLimit)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestServerThatLosesAByteTimesOut(t *testing.T) {
	s := serve(t, nil, func(in []byte, _ int) []byte { return in[:len(in)-1] })
	_, err := drive(t.Context(), load.Config{Addr: s.addr, Conns: 1, Size: 8, Pipeline: 1, Timeout: 200 * time.Millisecond}, time.Hour)
	assert.ErrorContains(t, err, "no reply for 200ms")
}

// A closed loop would report the server's 5 ms for every request.
func TestFixedRateCountsLatencyFromWhenARequestWasDue(t *testing.T) {
	const service, interval = 5 * time.Millisecond, 100 * time.Microsecond
	s := serve(t, nil, func(in []byte, _ int) []byte {
		time.Sleep(service)
		return in
	})
	for _, overtime := range []bool{false, true} {
		cfg := load.Config{Addr: s.addr, Conns: 1, Size: 8, Pipeline: 1, Rate: 1 / interval.Seconds(), Overtime: overtime}
		totals, err := drive(t.Context(), cfg, 200*time.Millisecond)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Duration(totals.Latency.Max()), time.Duration(totals.Requests)*(service-interval))
		assert.Positive(t, totals.Unsent)
		assert.EqualValues(t, 2000, totals.Requests+totals.Unsent)
		if overtime {
			assert.EqualValues(t, 2000, totals.Latency.TotalCount(), "the unsent count with their wait")
		} else {
			assert.Equal(t, totals.Requests, totals.Latency.TotalCount(), "the percentiles are those of the answers")
		}
	}
}

func TestFixedRateSendsItsTimetableAndNoMore(t *testing.T) {
	s := serve(t, nil, faithful)
	totals, err := drive(t.Context(), load.Config{Addr: s.addr, Conns: 4, Size: 8, Pipeline: 25, Rate: 1000, Threads: 2}, 100*time.Millisecond)
	require.NoError(t, err)
	assert.InDelta(t, 100, totals.Requests, 1)
	assert.GreaterOrEqual(t, totals.Elapsed, 100*time.Millisecond)
}

func TestCancellingEndsARun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := serve(t, nil, func(in []byte, offset int) []byte {
		if offset > 100 {
			cancel()
		}
		return in
	})
	_, err := drive(ctx, load.Config{Addr: s.addr, Conns: 2, Size: 8, Pipeline: 1}, time.Hour)
	assert.ErrorIs(t, err, context.Canceled)
}
