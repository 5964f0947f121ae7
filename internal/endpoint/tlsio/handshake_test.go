package tlsio_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// halfHello is a whole record with the start of a ClientHello, so a handshake begins.
const halfHello = "\x16\x03\x01\x00\x04\x01\x00\x01\x00"

// C25
func TestHandshakeNegotiatesAndResumes(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		r.server.Certificates, r.client.ServerName = []tls.Certificate{alice, bob}, "bob.test"
		r.server.NextProtos, r.client.NextProtos = []string{"b", "c"}, []string{"a", "c"}
		r.server.ClientAuth, r.server.ClientCAs = tls.RequireAndVerifyClientCert, trusted
		r.client.Certificates, r.client.ClientSessionCache = []tls.Certificate{alice}, tls.NewLRUClientSessionCache(1)
		for _, resumed := range []bool{false, true} {
			end, peer := r.pair(echoing, defaults)
			peer.Echo("hello")
			s := state(end)
			assert.Equal(t, r.client.MaxVersion, s.Version)
			assert.Equal(t, "c", s.NegotiatedProtocol)
			assert.Equal(t, "bob.test", s.ServerName)
			assert.Equal(t, map[bool]string{false: "alice.test", true: "bob.test"}[r.dials], s.PeerCertificates[0].Subject.CommonName)
			assert.Equal(t, resumed, s.DidResume)
		}
	})
}

// C25
func TestDataAndEndRightBehindFinishedAreDelivered(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		h := conntest.Record(t, conntest.Script{})
		raw, _ := r.connect(h, defaults)
		c := r.secure(raw.Conn)
		r.wire.corked = true
		peer := conntest.NewPeer(t, c)
		peer.Send("one, ")
		peer.Send("two")
		require.NoError(t, c.CloseWrite())
		require.NoError(t, raw.SetDeadline(time.Now().Add(testkit.WaitLimit))) // CloseWrite sets the deadline to now.
		require.NoError(t, r.wire.flush())
		raw.CloseWrite()

		end := h.Next()
		assert.NoError(t, end.Err())
		assert.Equal(t, "one, two", string(end.Input()))
		assert.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
	})
}

// C25: a client that writes and closes resets the connection if it has not read its
// session tickets, and does so before the server has judged its last flight.
func TestDataBetweenFinishedAndAResetIsDelivered(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		judging, proceed := make(chan struct{}, 1), make(chan struct{})
		r.server.VerifyConnection = func(tls.ConnectionState) error {
			judging <- struct{}{}
			<-proceed
			return nil
		}
		r.server.ClientAuth = tls.RequestClientCert // Puts the hook behind the server's flight.
		h := conntest.Record(t, conntest.Script{})
		raw, _ := r.connect(h, defaults)
		conntest.NewPeer(t, r.secure(raw.Conn)).Send("last words")
		testkit.Receive(t, judging)
		raw.Reset()
		for range 3 { // Turns in which the loop sees the reset.
			looptest.Run(t, r, looptest.Nothing)
		}
		close(proceed)

		end := h.Next()
		assert.Error(t, end.Err())
		assert.Equal(t, "last words", string(end.Input()))
		assert.Equal(t, []string{"open", "data", "close"}, end.Events())
	})
}

// C25
func TestBadPeerEndsOnlyItsOwnHandshake(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		_, bystander := r.pair(echoing, defaults)
		hello := r.clientHello()
		for _, c := range []struct{ sends, cause string }{
			{"GET / HTTP/1.1\r\n\r\n", "does not look like a TLS handshake"},
			{"\x16\x03\x01\xff\xff", "oversized record"},
			{"\x16\x03\x01\x00\x04\x01\xff\xff\xff", "exceeds maximum"},
			{"", "peer closed the connection"},
			{hello[:3], "peer closed the connection"},
			{hello[:len(hello)-1], "peer closed the connection"},
			{hello, "peer closed the connection"},
		} {
			h := conntest.Record(t, echoing)
			raw, failure := r.connect(h, defaults)
			if raw.Send(c.sends); strings.HasPrefix(c.cause, "peer closed") {
				raw.CloseWrite()
			}
			err := failure()
			assert.ErrorIs(t, err, reactor.ErrHandshake)
			assert.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, raw.LocalAddr().String())
			assert.Zero(t, h.Waiting())
		}
		bystander.Echo("still here")
	})
}

// C25
func TestCutOrSilentHandshakeNamesItsCause(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		h := conntest.Record(t, echoing)
		raw, failure := r.connect(h, defaults)
		if !r.dials {
			raw.Send(r.clientHello())
		}
		raw.Expect("\x16")
		raw.Reset()
		err := failure()
		assert.ErrorIs(t, err, reactor.ErrHandshake)
		assert.ErrorIs(t, err, syscall.ECONNRESET)

		for _, sends := range []string{"", halfHello} {
			raw, failure = r.connect(h, reactor.ConnConfig{HandshakeTimeout: 20 * time.Millisecond})
			_, _ = io.WriteString(raw, sends) // On a slow machine the time is up already.
			err = failure()
			assert.ErrorIs(t, err, reactor.ErrHandshake)
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		}
		assert.Zero(t, h.Waiting())
	})
}

// C25
func TestBadCertificateIsNamedOnBothSides(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		r.server.ClientAuth, r.server.ClientCAs = tls.RequireAndVerifyClientCert, trusted
		r.client.Certificates = []tls.Certificate{stranger}
		if r.dials {
			r.server.Certificates = r.client.Certificates
		}
		h := conntest.Record(t, echoing)
		raw, failure := r.connect(h, defaults)
		_, err := r.secure(raw.Conn).Read(make([]byte, 1))
		assert.ErrorContains(t, err, "remote error: tls:", "the alert arrives")
		var cause *tls.CertificateVerificationError
		assert.ErrorAs(t, failure(), &cause)
		assert.Zero(t, h.Waiting())
	})
}

// C25
func TestHooksRunOffTheLoopAndMayBlockOrPanic(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		_, bystander := r.pair(echoing, defaults)
		entered, proceed := make(chan string), make(chan func())
		r.server = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			entered <- hello.Conn.RemoteAddr().String()
			(<-proceed)()
			return &alice, nil
		}}
		for cause, misstep := range map[string]func(){"panic: no": func() { panic("no") }, "Goexit": runtime.Goexit} {
			raw, failure := r.connect(conntest.Echo, defaults)
			raw.Send(r.clientHello())
			assert.Equal(t, raw.LocalAddr().String(), testkit.Receive(t, entered))
			bystander.Echo("still here")
			proceed <- misstep
			assert.ErrorContains(t, failure(), cause)
		}
	})
}

// C25
func TestDialChecksTheHostAndHonoursItsContext(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		r.client.ServerName = ""
		cfg := reactor.ConnConfig{TLS: r.client}
		addr := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: r.server}}).Addr().String()
		looptest.Value(t, r.Next().Dial(t.Context(), "tcp", addr, reactor.BaseHandler{}, cfg))
		wrongName := strings.Replace(addr, "127.0.0.1", "localhost", 1)
		assert.ErrorContains(t, looptest.Outcome(t, r.Next().Dial(t.Context(), "tcp4", wrongName, conntest.Echo, cfg)), "not localhost")
		assert.ErrorContains(t, r.report(), "bad certificate")

		silent := conntest.Listen(t, "tcp", "127.0.0.1:0")
		ctx, cancel := context.WithCancel(t.Context())
		dialled := r.Next().Dial(ctx, "tcp", silent.Addr().String(), conntest.Echo, cfg)
		conntest.Accept(t, silent).Expect("\x16")
		cancel()
		assert.ErrorIs(t, looptest.Outcome(t, dialled), context.Canceled)
	})
}

// crowd connects n peers that send what they are given and no more.
func (r *rig) crowd(ln *reactor.Listener, n int, sends string) {
	before := r.Baseline()
	for range n {
		conntest.Dial(r.t, ln.Addr()).Send(sends)
	}
	testkit.Eventually(r.t, "the crowd is in", func() bool {
		return r.Stats().BytesRead == before.BytesRead+uint64(n*len(sends)) && (sends != "" || r.Stats().Connections == before.Connections+n)
	})
}

// patientListener never times a handshake out.
func (r *rig) patientListener(stall time.Duration) *reactor.Listener {
	cfg := reactor.ConnConfig{TLS: r.server, HandshakeTimeout: time.Hour, HandshakeStall: stall}
	return r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: cfg})
}

func (r *rig) visit(ln *reactor.Listener) *conntest.Peer {
	return conntest.NewPeer(r.t, r.secure(conntest.Dial(r.t, ln.Addr()).Conn))
}

func handshakeGoroutines() int {
	stacks := make([]byte, 8<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("created by github.com/ringloop/ringloop/internal/endpoint/stream."))
}

func (r *rig) awaitHandshakes(n int) {
	testkit.Eventually(r.t, "the handshakes run", func() bool { return handshakeGoroutines() == n })
}

// C25
func TestSilentAndStalledPeersHoldUpNobody(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		ln := r.patientListener(0)
		r.crowd(ln, 200, "")
		r.crowd(ln, 100, halfHello[:7])
		r.visit(ln).Echo("hello")
		testkit.Eventually(t, "neither silent nor established peers have a goroutine", func() bool { return handshakeGoroutines() == 0 })

		r.crowd(ln, 200, halfHello)
		r.visit(ln).Echo("hello")
		testkit.Eventually(t, "stalled handshakes let the loop sleep", func() bool {
			turns := r.Stats().Turns
			time.Sleep(10 * time.Millisecond)
			return r.Stats().Turns == turns
		})
		require.NoError(t, r.Close(), "which does not wait for them, or report them")
	})
}

// C25
func TestHandshakesAreBoundedAndTheStalledMakeWay(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		const bound, extra = 1024, 20
		ln := r.patientListener(100 * time.Millisecond)
		r.crowd(ln, bound+extra, halfHello)
		r.visit(ln).Echo("hello")
		evicted := r.Reports.Await(t, extra+1)
		for _, err := range evicted {
			assert.ErrorContains(t, err, "stalled while others waited")
		}
		testkit.Eventually(t, "only as many as needed have gone", func() bool { return handshakeGoroutines() == bound-1 })
		require.NoError(t, r.Close())
	})
}

// C25
func TestSlowClientsKeepTheirPlacesAndWaitingIsNotHeldAgainstTheRest(t *testing.T) {
	testkit.CheckLeaks(t)
	const bound = 1024
	s, h, server := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{}), newRig(t, nil, 0).server
	peers := make([]*sim.Peer, bound+2)
	for i := range peers {
		var fd int
		fd, peers[i] = s.Kernel.Pair()
		_, err := hook.Attach(s.Loop, hook.Socket{FD: fd, Handler: h, Config: defaults}, false)
		require.NoError(t, err)
		h.Next().Conn.StartTLS(server, nil)
		_, _ = peers[i].Write([]byte(halfHello))
		s.Step()
	}
	patient, quitter := peers[bound], peers[bound+1]
	quitter.CloseWrite()
	s.Until(quitter.Released)
	require.Less(t, s.Elapsed(), time.Second, "one that gives up need not wait for a place")

	s.Until(func() bool { return slices.ContainsFunc(peers[:bound], (*sim.Peer).Released) })
	require.GreaterOrEqual(t, s.Elapsed(), 10*time.Second)
	for running := handshakeGoroutines(); running != 1; running = handshakeGoroutines() {
		s.Step()
	}
	require.False(t, patient.Released())
	s.Until(patient.Released)
	require.GreaterOrEqual(t, s.Elapsed(), 20*time.Second)
}

// C25
func TestHandshakeSurvivesARebuildAtEveryStep(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		own, _ := r.Backend()
		raw, _ := r.connect(conntest.Echo, defaults)
		step := 0
		conntest.NewPeer(t, r.secure(afterWrite{raw.Conn, func() {
			step++
			looptest.Value(t, r.RebuildToward([]reactor.Backend{own, reactor.Epoll}[step%2]))
		}})).Echo("hello")
	})
}

// C25
func TestShutdownEndsAHandshakeAtOnce(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		h := conntest.Record(t, echoing)
		raw, failure := r.connect(h, reactor.ConnConfig{HandshakeTimeout: time.Hour})
		if !r.dials {
			raw.Send(r.clientHello())
		}
		raw.Expect("\x16")
		looptest.Value(t, r.Shutdown(0, time.Hour))
		if assert.Zero(t, h.Waiting()); r.dials {
			assert.ErrorIs(t, failure(), tasks.ErrShutdown)
		}
	})
}

// C25
func TestHealthChecksCannotFloodTheDefaultLog(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		var log bytes.Buffer
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		ln, err := g.Listen("tcp", "127.0.0.1:0", conntest.Echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: newRig(t, nil, 0).server}})
		require.NoError(t, err)
		for range 50 {
			probe := conntest.Dial(t, ln.Addr())
			probe.CloseWrite()
			probe.ExpectEOF()
		}
		require.NoError(t, g.Close())
		assert.Equal(t, 1, strings.Count(log.String(), "TLS handshake failed"))
	})
}
