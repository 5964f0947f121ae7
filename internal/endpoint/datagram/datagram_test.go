// These tests are of rule C24.

package datagram_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

const (
	v4, v6   = "127.0.0.1", "::1"
	loopback = v4 + ":0"
)

var defaults reactor.PacketConfig

func TestDatagramsOfEverySizeEchoWholeAndAreCounted(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		var total uint64
		for host, largest := range map[string]int{v4: 65507, v6: 65527} {
			p := newPeer(t, host)
			ln := listen(t, r, net.JoinHostPort(host, "0"), echo, defaults)
			for _, size := range []int{0, 1, 1472, 0, largest} {
				p.echo(addrPort(ln.Addr()), string(conntest.Noise(size, size)))
				total += uint64(size)
			}
			assert.ErrorIs(t, ln.Handle().TrySendTo(make([]byte, largest+1), p.route()), syscall.EMSGSIZE)
		}
		testkit.Eventually(t, "the bytes are counted", func() bool {
			s := r.Stats()
			return s.BytesRead == total && s.BytesWritten == total && s.QueuedOutput == 0
		})
	})
}

func TestLongDatagramIsFlaggedAsTruncated(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, p := record(), newPeer(t, v4)
		to := addrPort(listen(t, r, loopback, h, reactor.PacketConfig{MaxPacket: 4}).Addr())
		p.send(to, "12345")
		p.send(to, "1234")
		from := reactor.Route{Peer: p.route().Peer, Local: to.Addr()}
		assert.Equal(t, reactor.Packet{Data: []byte("1234"), From: from, Truncated: true}, testkit.Receive(t, h.packets))
		assert.Equal(t, reactor.Packet{Data: []byte("1234"), From: from}, testkit.Receive(t, h.packets))
	})
}

// Left to itself, the kernel would answer all of 127/8 from 127.0.0.1.
func TestReplyLeavesFromTheAddressAskedOnAWildcard(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		for _, c := range []struct{ network, from, asked string }{
			{"udp4", v4, "127.0.0.2"}, {"udp", v4, "127.0.0.3"}, {"udp", v6, v6}, {"udp6", v6, v6},
		} {
			h, p := record(), newPeer(t, c.from)
			ln, err := r.ListenPacket(c.network, ":0", h, defaults)
			require.NoError(t, err)
			conn, asked := testkit.Receive(t, h.opened), netip.AddrPortFrom(netip.MustParseAddr(c.asked), addrPort(ln.Addr()).Port())
			p.send(asked, "question")
			from := testkit.Receive(t, h.packets).From
			assert.Equal(t, reactor.Route{Peer: p.route().Peer, Local: asked.Addr()}, from)

			on(t, conn, func() { assert.NoError(t, conn.WriteTo([]byte("later"), from)) })
			assert.Equal(t, asked, p.expect("later"))
			require.NoError(t, ln.Handle().SendTo(t.Context(), []byte("elsewhere"), from))
			assert.Equal(t, asked, p.expect("elsewhere"))
			require.NoError(t, ln.Close())
		}
	})
}

func TestAdoptedSocketAnswersWhatWasWaiting(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		old, p := newPeer(t, "0.0.0.0"), newPeer(t, v4)
		asked := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), old.route().Peer.Port())
		p.send(asked, "early")
		_, err := r.ServePacket(old.UDPConn, echo, defaults)
		require.NoError(t, err)
		assert.ErrorIs(t, old.Close(), net.ErrClosed)
		assert.Equal(t, asked, p.expect("early"))
		p.echo(asked, "late")
	})
}

func TestDialledSocketSendsFirstAndHearsOnlyItsPeer(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, p := record(), newPeer(t, v4)
		addr := fmt.Sprint("localhost:", p.route().Peer.Port())
		handle := looptest.Value(t, r.Next().DialPacket(t.Context(), "udp4", addr, h, defaults))
		require.Len(t, h.opened, 1)
		c := <-h.opened
		assert.Equal(t, p.LocalAddr().String(), c.RemoteAddr().String())

		require.NoError(t, handle.Send(t.Context(), []byte("hello")))
		client := p.expect("hello")
		newPeer(t, v4).send(client, "stranger")
		p.send(client, "welcome")
		got := testkit.Receive(t, h.packets)
		assert.Equal(t, "welcome", string(got.Data))
		require.NoError(t, handle.TrySendTo([]byte("thanks"), got.From))
		p.expect("thanks")
	})
}

func TestPortUnreachableReachesADialledHandler(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, nobody := record(), deaf(t, v4).Peer.String()
		handle := looptest.Value(t, r.Next().DialPacket(t.Context(), "udp", nobody, h, defaults))
		for range 3 {
			require.NoError(t, handle.TrySend([]byte("anybody?")))
			err := testkit.Receive(t, h.errs)
			assert.ErrorIs(t, err, syscall.ECONNREFUSED)
			assert.Equal(t, nobody, err.Addr.String())
		}
		assert.Empty(t, h.closed)
	})
}

// The kernel fails the next send with an ICMP error, whoever that send is for.
func TestErrorsOfOnePeerCostOthersNothing(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		for _, bind := range [][2]string{{v4, loopback}, {v6, "[::1]:0"}, {v4, ":0"}} {
			h, p, nobody := record(), newPeer(t, bind[0]), deaf(t, bind[0])
			noPort := reactor.Route{Peer: netip.AddrPortFrom(nobody.Peer.Addr(), 0)}
			ln := listen(t, r, bind[1], h, defaults)
			c := testkit.Receive(t, h.opened)
			const rounds = 40
			on(t, c, func() {
				for i := range rounds {
					assert.NoError(t, errors.Join(c.WriteTo(nil, nobody), c.WriteTo([]byte(strconv.Itoa(i)), p.route()), c.WriteTo(nil, noPort)))
				}
			})
			lost, want := map[string]int{}, map[string]int{fmt.Sprint(noPort.Peer, syscall.EINVAL): rounds}
			if !onPortable(r) {
				want[fmt.Sprint(nobody.Peer, syscall.ECONNREFUSED)] = rounds
			}
			for i := range rounds {
				p.expect(strconv.Itoa(i))
				for range len(want) {
					err := testkit.Receive(t, h.errs)
					errno, _ := errors.AsType[syscall.Errno](err)
					lost[fmt.Sprint(err.Addr, errno)]++
				}
			}
			assert.Equal(t, want, lost)
			require.NoError(t, ln.Close())
			assert.Empty(t, h.errs)
		}
	})
}

func TestFullQueueRefusesAndThenDrains(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, p := record(), newPeer(t, v4)
		ln := listen(t, r, loopback, h, reactor.PacketConfig{MaxOutput: 200})
		c := testkit.Receive(t, h.opened)
		on(t, c, func() {
			assert.NoError(t, errors.Join(c.WriteTo([]byte("one"), p.route()), c.WriteTo([]byte("two"), p.route())))
			assert.ErrorIs(t, c.WriteTo(nil, p.route()), reactor.ErrUnwritable)
			assert.Equal(t, 6, c.Queued())
		})
		testkit.Receive(t, h.drained)
		p.expect("one")
		p.expect("two")

		release, large := looptest.Block(t, c.Loop()), make([]byte, 1000)
		require.NoError(t, ln.Handle().TrySendTo(large, p.route()))
		assert.ErrorIs(t, ln.Handle().TrySendTo(nil, p.route()), reactor.ErrUnwritable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, ln.Handle().SendTo(ctx, nil, p.route()), context.DeadlineExceeded)
		release()
		require.NoError(t, ln.Handle().SendTo(t.Context(), []byte("waited"), p.route()))
		p.expect(string(large))
		p.expect("waited")
	})
}

func TestEverySendThatBeatsCloseIsSent(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, p := record(), newPeer(t, v4)
		ln := listen(t, r, loopback, h, reactor.PacketConfig{MaxOutput: 4096})
		c := testkit.Receive(t, h.opened)
		var accepted atomic.Uint64
		var senders sync.WaitGroup
		for range 8 {
			senders.Go(func() {
				for {
					if err := ln.Handle().SendTo(t.Context(), []byte{1}, p.route()); err != nil {
						assert.ErrorIs(t, err, net.ErrClosed)
						return
					}
					if accepted.Add(1) == 2000 {
						assert.NoError(t, c.Loop().Execute(func() { assert.NoError(t, c.Close()) }))
					}
				}
			})
		}
		assert.NoError(t, testkit.Receive(t, h.closed))
		senders.Wait()
		require.NoError(t, r.Close())
		assert.Equal(t, accepted.Load(), r.Stats().BytesWritten)
	})
}

func TestHandleKeepsTheOrderOfSendsCallsAndClose(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		p, ln := newPeer(t, v4), listen(t, r, loopback, echo, defaults)
		h, release := ln.Handle(), looptest.Block(t, r.Next())
		require.NoError(t, errors.Join(
			h.TrySendTo([]byte("1"), p.route()),
			h.Do(func(c *reactor.PacketConn) { assert.NoError(t, c.WriteTo([]byte("2"), p.route())) }),
			h.TrySendTo([]byte("3"), p.route()),
			h.Close(),
		))
		for _, closed := range []reactor.PacketHandle{h, {}} {
			assert.ErrorIs(t, closed.SendTo(t.Context(), nil, p.route()), net.ErrClosed)
			assert.ErrorIs(t, closed.Do(func(*reactor.PacketConn) {}), net.ErrClosed)
			assert.ErrorIs(t, closed.Close(), net.ErrClosed)
		}
		release()
		p.expect("1")
		p.expect("2")
		p.expect("3")
		require.NoError(t, ln.Close())
		listen(t, r, ln.Addr().String(), echo, defaults) // The port is free.
	})
}

func TestCloseStopsTheRestOfABatchAndTheTimers(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		release, p, calls := looptest.Block(t, r.Next()), newPeer(t, v4), 0
		ln := listen(t, r, loopback, reactor.PacketHandlerFunc(func(c *reactor.PacketConn, _ reactor.Packet) {
			calls++
			c.AfterFunc(time.Hour, func() {})
			assert.NoError(t, c.Close())
			assert.ErrorIs(t, c.WriteTo(nil, p.route()), net.ErrClosed)
		}), defaults)
		p.send(addrPort(ln.Addr()), "first")
		p.send(addrPort(ln.Addr()), "second")
		release()
		looptest.Value(t, ln.Closed())
		assert.Equal(t, 1, calls)
		looptest.Run(t, r.Next(), looptest.Nothing)
		testkit.Eventually(t, "the timer is gone", func() bool { return r.Stats().Timers == 0 })
	})
}

// C6: a socket that feeds itself is never empty.
func TestEndlessTrafficLeavesRoomForOthers(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		storm := listen(t, r, loopback, echo, defaults)
		for range 100 {
			require.NoError(t, storm.Handle().TrySendTo([]byte{1}, reactor.Route{Peer: addrPort(storm.Addr())}))
		}
		testkit.Eventually(t, "the storm is up", func() bool { return r.Stats().BytesRead > 1000 })
		newPeer(t, v4).echo(addrPort(listen(t, r, loopback, echo, defaults).Addr()), "calm")
	})
}

func TestReusePortSpreadsPeersOverAllLoops(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 3}, func(t *testing.T, r *conntest.Rig) {
		ln := listen(t, r, loopback, echo, reactor.PacketConfig{ReusePort: true})
		for range 100 {
			newPeer(t, v4).echo(addrPort(ln.Addr()), "x")
		}
		require.NoError(t, ln.Close())
		for _, l := range r.Loops() {
			testkit.Eventually(t, "each loop has read some", func() bool { return l.Stats().BytesRead > 0 })
		}
	})
}

func TestPanicCostsOnlyItsDatagram(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		release, p := looptest.Block(t, r.Next()), newPeer(t, v4)
		to := addrPort(listen(t, r, loopback, reactor.PacketHandlerFunc(func(c *reactor.PacketConn, p reactor.Packet) {
			_ = p.Data[0]
			echo(c, p)
		}), defaults).Addr())
		p.send(to, "")
		p.send(to, "same batch")
		release()
		p.expect("same batch")
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
	})
}

type panicsOnOpen struct{ *recorder }

func (panicsOnOpen) OnOpen(*reactor.PacketConn) { panic("no") }

func TestPanicInOnOpenClosesTheSocket(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h := panicsOnOpen{record()}
		assert.ErrorIs(t, looptest.Outcome(t, listen(t, r, loopback, h, defaults).Closed()), tasks.ErrPanic)
		assert.ErrorIs(t, testkit.Receive(t, h.closed), tasks.ErrPanic)
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
	})
}

func TestRebuildsLoseNoDatagram(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		own, _ := r.Backend()
		p, to := newPeer(t, v4), addrPort(listen(t, r, loopback, echo, defaults).Addr())
		for i := range 20 {
			rebuilt := r.RebuildToward([]reactor.Backend{reactor.Epoll, own}[i%2])
			for j := range 10 {
				p.echo(to, strconv.Itoa(j))
			}
			looptest.Value(t, rebuilt)
		}
	})
}

type leavesLate struct {
	*recorder
	to reactor.Route
}

func (h leavesLate) OnShutdown(c *reactor.PacketConn) { _ = c.WriteTo([]byte("goodbye"), h.to) }

// C18
func TestShutdownClosesSocketsOrTimesThemOut(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		p := newPeer(t, v4)
		prompt, late := record(), leavesLate{record(), p.route()}
		listen(t, r, loopback, prompt, defaults)
		listen(t, r, loopback, late, defaults)
		testkit.Receive(t, late.opened)
		ended := r.Shutdown(0, 200*time.Millisecond)
		p.expect("goodbye")
		looptest.Value(t, ended)
		assert.NoError(t, testkit.Receive(t, prompt.closed))
		assert.ErrorIs(t, testkit.Receive(t, late.closed), tasks.ErrShutdown)

		_, err := r.ListenPacket("udp", loopback, echo, defaults)
		assert.ErrorIs(t, err, tasks.ErrShutdown)
		assert.ErrorIs(t, looptest.Outcome(t, r.Next().DialPacket(t.Context(), "udp", p.LocalAddr().String(), echo, defaults)), tasks.ErrShutdown)
	})
}

func TestFailedDialCallsNoCallback(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, addr := record(), newPeer(t, v4).LocalAddr().String()
		dial := func(ctx context.Context, addr string, hook func()) *tasks.Future[reactor.PacketHandle] {
			return r.Next().DialPacket(ctx, "udp", addr, h, reactor.PacketConfig{Control: func(_, _ string, _ syscall.RawConn) error {
				hook()
				return nil
			}})
		}
		assert.ErrorContains(t, looptest.Outcome(t, dial(t.Context(), v4, looptest.Nothing)), "missing port")
		ctx, cancel := context.WithCancel(t.Context())
		assert.ErrorIs(t, looptest.Outcome(t, dial(ctx, addr, cancel)), context.Canceled)
		assert.ErrorIs(t, looptest.Outcome(t, dial(t.Context(), addr, func() { panic("boom") })), tasks.ErrPanic)
		assert.ErrorIs(t, r.Reports.Await(t, 1)[0], tasks.ErrPanic)

		release := looptest.Block(t, r.Next())
		assert.True(t, dial(t.Context(), addr, looptest.Nothing).Cancel())
		release()
		require.NoError(t, r.Close())
		assert.Empty(t, h.opened)
		assert.Empty(t, h.closed)
	})
}

func TestBadInputIsNamed(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		p := newPeer(t, v4)
		refusal := func(network, addr string, h reactor.PacketHandler, cfg reactor.PacketConfig) error {
			_, err := r.ListenPacket(network, addr, h, cfg)
			return err
		}
		assert.ErrorContains(t, refusal("tcp", loopback, echo, defaults), "unknown network tcp")
		assert.ErrorContains(t, refusal("udp", v4, echo, defaults), "missing port")
		assert.ErrorIs(t, refusal("udp", p.LocalAddr().String(), echo, defaults), syscall.EADDRINUSE)
		assert.ErrorIs(t, refusal("udp", loopback, nil, defaults), reactor.ErrConfig)
		assert.ErrorContains(t, refusal("udp", loopback, echo, reactor.PacketConfig{MaxOutput: -1}), "MaxOutput")
		_, err := r.ServePacket(p, echo, defaults)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.NoError(t, p.SetWriteBuffer(1<<16), "a socket that was refused is still the caller's")

		h := listen(t, r, loopback, echo, defaults).Handle()
		assert.ErrorIs(t, h.TrySend(nil), syscall.EDESTADDRREQ)
		assert.ErrorIs(t, h.TrySendTo(nil, reactor.Route{Peer: p.route().Peer, Local: netip.IPv6Loopback()}), syscall.EAFNOSUPPORT)
	})
}
