//go:build linux

package differential

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first script")
	seeds     = flag.Uint64("seeds", map[bool]uint64{false: 150, true: 50}[race.Enabled], "how many scripts to run")
)

// The noise that each direction carries.
const inputSeed, outputSeed = 1, 2

// outcome is what the two ends saw. The bytes themselves are checked as they come.
type outcome struct {
	Input, Output       int
	InputEnd, OutputEnd ending
	OutputFailed        bool
}

func TestHandlersAndNetconnAgreeWithNet(t *testing.T) {
	onNet := make(map[uint64]outcome)
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 1})
		for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				s := generate(seed)
				t.Logf("replay with -seed %d -seeds 1: %s, dialled %t, TLS %t, backpressure %t: %v", seed, s.network, s.dialled, s.secure, s.backpressure, s.steps)
				if _, ok := onNet[seed]; !ok {
					onNet[seed] = play(t, s, packageNet, g)
				}
				assert.Equal(t, onNet[seed], play(t, s, packageNetconn(g), g), "netconn")
				assert.Equal(t, onNet[seed], play(t, s, handlers(g), g), "handler")
			})
		}
	})
}

func TestScriptsReachEveryKindOfEnding(t *testing.T) {
	seen := make(map[string]bool)
	for seed := range uint64(150) {
		s := generate(seed)
		kind := fmt.Sprint(s.network, s.secure)
		for name, holds := range map[string]bool{
			"reset": s.peerGone && !s.peerEnded, "gone behind EOF": s.peerGone && s.peerEnded, "gone in a pause": s.goneInPause,
			"closed first": s.closed && !s.peerEnded, "both finished": !s.peerGone && s.peerEnded,
		} {
			seen[kind+" "+name] = seen[kind+" "+name] || holds
		}
	}
	require.Len(t, seen, 15)
	for what, reached := range seen {
		assert.True(t, reached, what)
	}
}

// run is a script under way.
type run struct {
	t                   *testing.T
	program             program
	socket, peer        *conntest.Peer
	loop                *reactor.Group
	recover             func()
	sent, written, read int
	peerEnded, peerGone bool
}

func play(t *testing.T, s *script, on platform, loop *reactor.Group) (o outcome) {
	r := &run{t: t, loop: loop}
	r.program, r.socket, r.peer = connect(t, s, on)
	for _, next := range s.steps {
		r.do(next)
	}

	probed := s.peerGone && !s.ended
	if probed { // The first write to a TCP peer that has closed still succeeds.
		r.program.write(conntest.Noise(0, 2<<20))
	}
	if !s.peerGone && r.read < r.written {
		r.do(step{peerReads, r.written - r.read})
	}
	if !s.closed {
		testkit.Eventually(t, "the input has ended", func() bool { _, end := r.program.progress(); return end != open })
		r.program.close()
	}
	if !s.peerGone {
		testkit.Renew(r.peer.SetReadDeadline)
		rest, err := io.ReadAll(r.peer)
		o.OutputEnd = map[bool]ending{false: endingOf(err), true: eof}[err == nil]
		r.read += len(rest)
		r.socket.Hangup()
	}
	// Whether output fails that a peer leaves unread depends on how much the kernel had taken.
	o.OutputFailed = r.program.wait() && (probed || !s.peerGone)

	input, end := r.program.progress()
	assert.True(t, bytes.Equal(conntest.Noise(inputSeed, len(input)), input), "the input was changed")
	if o.Input, o.InputEnd, o.Output = len(input), end, r.read; s.closed && !s.endedBeforeClose {
		o.InputEnd = closed // Close waits behind the output, and the peer may leave meanwhile.
	}
	return o
}

func (r *run) do(s step) {
	switch s.action {
	case peerSends:
		r.sent += s.bytes
		require.NoError(r.t, testkit.Receive(r.t, r.peer.Pour(conntest.Noise(inputSeed, r.sent)[r.sent-s.bytes:])))
	case peerReads, peerSips:
		from := io.Reader(r.peer)
		if s.action == peerSips {
			from = sipper{from}
		}
		r.read += s.bytes
		testkit.Renew(r.peer.SetReadDeadline)
		require.NoError(r.t, conntest.Verify(from, conntest.Noise(outputSeed, r.read)[r.read-s.bytes:]))
	case peerHalfCloses:
		r.settle()
		r.peer.CloseWrite()
		r.peerEnded = true
	case peerCloses:
		r.settle()
		_ = r.peer.Close() // close_notify fails if the program has closed.
		r.peerEnded, r.peerGone = true, true
	case peerResets:
		r.settle()
		r.reset()
		r.peerGone = true

	case writes:
		r.written += s.bytes
		r.program.write(conntest.Noise(outputSeed, r.written)[r.written-s.bytes:])
	case halfCloses:
		r.program.closeWrite()
	case closes:
		r.program.close()
	case pauses, resumes:
		r.program.pause(s.action == pauses)
	case catchesUp:
		testkit.Eventually(r.t, "the program has caught up", func() bool {
			input, end := r.program.progress()
			return len(input) == r.sent && (end != open || !r.peerEnded && !r.peerGone)
		})
	case stalls:
		r.recover = looptest.Block(r.t, r.loop)
	case recovers:
		r.recover()
	}
}

// settle lets the peer's data arrive ahead of an ending, which could otherwise destroy some.
func (r *run) settle() {
	if !r.peerEnded {
		r.socket.AwaitAcknowledged()
	}
}

func (r *run) reset() {
	unix, ok := r.socket.Conn.(*net.UnixConn)
	if !ok {
		r.socket.Reset()
		return
	}
	raw, err := unix.SyscallConn()
	require.NoError(r.t, err)
	require.NoError(r.t, raw.Read(func(fd uintptr) (arrived bool) {
		n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return n > 0
	}))
	r.socket.Hangup()
}

// sipper reads a little at a time.
type sipper struct{ io.Reader }

func (s sipper) Read(p []byte) (int, error) { return s.Reader.Read(p[:min(len(p), 700)]) }
