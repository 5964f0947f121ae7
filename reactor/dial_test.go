package reactor_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// uncalled returns a handler that fails the test if it is ever called.
func uncalled(t *testing.T) reactor.Handler { return forbidden{t: t} }

type forbidden struct {
	reactor.BaseHandler
	t *testing.T
}

func (f forbidden) OnOpen(*reactor.Conn)         { f.t.Error("OnOpen was called") }
func (f forbidden) OnClose(*reactor.Conn, error) { f.t.Error("OnClose was called") }

// boundPort returns a port that is the test's own. Connects to it are refused, or
// with a backlog they hang, until answer is called.
func boundPort(t *testing.T, backlog bool) (addr *net.TCPAddr, answer func() net.Listener) {
	addr, answer, err := bindPort(t, netip.MustParseAddrPort("127.0.0.1:0"), backlog)
	require.NoError(t, err)
	return addr, answer
}

// mockResolver answers all lookups itself, with the IPv4 addresses that lookup gives and with ipv6.
func mockResolver(t *testing.T, lookup func() [][4]byte, ipv6 ...[16]byte) {
	real := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = real })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer func() { _ = server.Close() }()
			var m dnsmessage.Message
			query := make([]byte, 1500)
			if n, err := server.Read(query); err != nil || m.Unpack(query[2:n]) != nil { // Framed as over TCP.
				return
			}
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			answer := func(kind dnsmessage.Type, body dnsmessage.ResourceBody) {
				if q := m.Questions[0]; q.Type == kind {
					m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body})
				}
			}
			for _, ip := range lookup() {
				answer(dnsmessage.TypeA, &dnsmessage.AResource{A: ip})
			}
			for _, ip := range ipv6 {
				answer(dnsmessage.TypeAAAA, &dnsmessage.AAAAResource{AAAA: ip})
			}
			reply, _ := m.Pack()
			_, _ = server.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
		}()
		return client, nil
	}}
}

// C22
func TestDialOpensFirstAndThenIgnoresItsContext(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		server, h := conntest.Listen(t, "tcp", "127.0.0.1:0"), conntest.Record(t, conntest.Script{Data: conntest.Echo})
		ctx, cancel := context.WithCancel(t.Context())
		addr := fmt.Sprint("localhost:", server.Addr().(*net.TCPAddr).Port)
		dialled := r.Next().Dial(ctx, "tcp", addr, h, reactor.ConnConfig{})
		looptest.Value(t, dialled)
		require.Equal(t, 1, h.Waiting())
		cancel()
		require.False(t, dialled.Cancel())
		requireAsleep(t, r.Group)
		conntest.Accept(t, server).Echo("still open")
		require.Zero(t, r.Stats().Timers, "the timeout is gone too")
	})
}

// C22
func TestDialTriesEachAddressInTurn(t *testing.T) {
	testkit.NeedsLoopbackRange(t)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		mockResolver(t, func() [][4]byte { return [][4]byte{{127, 0, 0, 1}, {127, 0, 0, 2}} })
		refusing, _ := boundPort(t, false)
		server := conntest.Listen(t, "tcp", fmt.Sprint("127.0.0.2:", refusing.Port))
		var tried looptest.Log[string]
		looptest.Value(t, r.Next().Dial(t.Context(), "tcp", fmt.Sprint("two.test.:", refusing.Port), conntest.Echo, reactor.ConnConfig{
			Control: func(_, address string, _ syscall.RawConn) error { tried.Add(address); return nil },
		}))
		require.Equal(t, []string{refusing.String(), server.Addr().String()}, tried.Take())
		conntest.Accept(t, server).Echo("the second")
	})
}

// C22
func TestDialThatFailsSaysWhyAndCallsNothing(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		mockResolver(t, func() [][4]byte { return nil })
		refusing, _ := boundPort(t, false)
		hanging, _ := boundPort(t, true)
		control := func(fn func() error) reactor.ConnConfig {
			return reactor.ConnConfig{Control: func(string, string, syscall.RawConn) error { return fn() }}
		}
		for _, c := range []struct {
			network, addr string
			cfg           reactor.ConnConfig
			want          error
		}{
			{"tcp", refusing.String(), reactor.ConnConfig{}, syscall.ECONNREFUSED},
			{"tcp", hanging.String(), reactor.ConnConfig{DialTimeout: 5 * time.Millisecond}, os.ErrDeadlineExceeded},
			{"unix", conntest.SocketPath(t), reactor.ConnConfig{}, syscall.ENOENT},
			{"unix", conntest.SocketPath(t) + strings.Repeat("x", 200), reactor.ConnConfig{}, syscall.EINVAL},
			{"tcp", refusing.String(), control(func() error { return errTestCause }), errTestCause},
			{"tcp", refusing.String(), control(func() error { panic("boom") }), tasks.ErrPanic},
			{"tcp", refusing.String(), reactor.ConnConfig{DialTimeout: -1}, reactor.ErrConfig},
			{"udp", refusing.String(), reactor.ConnConfig{}, net.UnknownNetworkError("udp")},
			{"", refusing.String(), reactor.ConnConfig{}, net.UnknownNetworkError("")},
		} {
			err := looptest.Outcome(t, r.Next().Dial(t.Context(), c.network, c.addr, uncalled(t), c.cfg))
			require.ErrorIs(t, err, c.want)
			require.ErrorContains(t, err, c.addr)
		}
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)

		for _, c := range [][3]string{
			{"tcp", "127.0.0.1", "missing port"},
			{"tcp", "127.0.0.1:70000", "invalid port"},
			{"tcp", "nobody.test.:1", "no such host"},
			{"tcp6", refusing.String(), "no suitable address"},
		} {
			require.ErrorContains(t, looptest.Outcome(t, r.Next().Dial(t.Context(), c[0], c[1], uncalled(t), reactor.ConnConfig{})), c[2])
		}
	})
}

// C22
func TestDialCanBeGivenUpAtEachStage(t *testing.T) {
	type attempt struct {
		*conntest.Rig
		cancel  context.CancelFunc
		dialled *tasks.Future[reactor.Handle]
	}
	for way, c := range map[string]struct {
		giveUp func(attempt)
		want   error
	}{
		"context":  {func(a attempt) { a.cancel() }, context.Canceled},
		"Cancel":   {func(a attempt) { a.dialled.Cancel() }, tasks.ErrCancelled},
		"Shutdown": {func(a attempt) { a.Shutdown(0, testkit.WaitLimit) }, tasks.ErrShutdown},
	} {
		for _, stage := range []string{"queued", "resolving", "connecting"} {
			t.Run(way+" while "+stage, func(t *testing.T) {
				conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
					hanging, _ := boundPort(t, true)
					addr, reached, release := hanging.String(), make(chan struct{}, 16), looptest.Nothing
					switch stage {
					case "queued":
						release = looptest.Block(t, r)
						reached <- struct{}{}
					case "resolving":
						addr = fmt.Sprint("slow.test.:", hanging.Port)
						mockResolver(t, func() [][4]byte { reached <- struct{}{}; <-t.Context().Done(); return nil })
					}
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					dialled := r.Next().Dial(ctx, "tcp", addr, uncalled(t), reactor.ConnConfig{
						Control: func(string, string, syscall.RawConn) error { reached <- struct{}{}; return nil },
					})
					testkit.Receive(t, reached)
					c.giveUp(attempt{r, cancel, dialled})
					release()
					require.ErrorIs(t, looptest.Outcome(t, dialled), c.want)
					require.NoError(t, r.Close())
					require.ErrorIs(t, looptest.Outcome(t, r.Next().Dial(t.Context(), "tcp", addr, uncalled(t), reactor.ConnConfig{})), tasks.ErrShutdown)
				})
			})
		}
	}
}

// C22
func TestDialGivesUpAfter30Seconds(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	server := s.Kernel.Serve(sim.Loopback)
	server.Stall()
	dialled := s.Dial(t.Context(), "tcp", server.Address().IP.String(), uncalled(t), reactor.ConnConfig{})
	s.Until(dialled.IsDone)
	require.ErrorIs(t, looptest.Err(dialled), os.ErrDeadlineExceeded)
	require.Equal(t, 30*time.Second, s.Elapsed())
	require.Zero(t, s.Kernel.Descriptors())
}

// C22
func TestDialSharesItsTimeAmongAddresses(t *testing.T) {
	testkit.CheckLeaks(t)
	mockResolver(t, func() [][4]byte { return [][4]byte{{127, 0, 0, 1}, {127, 0, 0, 2}} })
	timeOnTheFirst := func(ctx context.Context, cfg reactor.ConnConfig) time.Duration {
		s := looptest.NewSim(t, reactor.Config{})
		s.Kernel.Serve(selector.Address{IP: netip.MustParseAddrPort("127.0.0.1:7")}).Stall()
		s.Kernel.Serve(selector.Address{IP: netip.MustParseAddrPort("127.0.0.2:7")})
		dialled := s.Dial(ctx, "tcp", "two.test.:7", conntest.Echo, cfg)
		hold := s.AfterFunc(0, looptest.Nothing) // Keeps the clock still during the lookup.
		testkit.Eventually(t, "it connects", func() bool {
			hold.Reset(0)
			s.Turn()
			return s.Kernel.Descriptors() > 0
		})
		s.Until(dialled.IsDone)
		require.NoError(t, looptest.Err(dialled))
		defer s.Terminate()
		return s.Elapsed()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
	defer cancel()
	require.Equal(t, 15*time.Second, timeOnTheFirst(ctx, reactor.ConnConfig{}))
	require.Equal(t, time.Hour, timeOnTheFirst(ctx, reactor.ConnConfig{DialTimeout: 10 * time.Hour}).Round(time.Hour), "the context ends sooner")
}

// C22
func TestDialReadsAddressesAsPackageNetDoes(t *testing.T) {
	requireIPv6(t)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for given, want := range map[[2]string][]string{
			{"tcp", ":80"}:               {"127.0.0.1:80", "[::1]:80"},
			{"tcp", "0.0.0.0:80"}:        {"127.0.0.1:80"},
			{"tcp", "[::]:80"}:           {"[::1]:80", "127.0.0.1:80"}, // A wildcard listener's Addr.
			{"tcp4", "[::]:80"}:          {"127.0.0.1:80"},
			{"tcp6", "[::]:80"}:          {"[::1]:80"},
			{"tcp", "[fe80::1%lo]:http"}: {"[fe80::1%lo]:80"},
		} {
			var tried looptest.Log[string]
			err := looptest.Outcome(t, r.Next().Dial(t.Context(), given[0], given[1], uncalled(t), reactor.ConnConfig{
				Control: func(_, address string, _ syscall.RawConn) error {
					tried.Add(address)
					return errTestCause // So nothing is sent.
				},
			}))
			assert.ErrorIs(t, err, errTestCause, given)
			assert.Equal(t, want, tried.Take(), given)
		}
	})
}
