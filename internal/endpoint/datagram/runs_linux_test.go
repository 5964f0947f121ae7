// These tests are of rule C24, for datagrams that cross the kernel in runs.

package datagram_test

import (
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

var receiveRuns = conntest.Option{Level: unix.IPPROTO_UDP, Name: unix.UDP_GRO, Value: 1}

func setting(options ...conntest.Option) reactor.PacketConfig {
	return reactor.PacketConfig{Control: conntest.Setting(options...)}
}

func (p peer) set(option conntest.Option) {
	raw, err := p.SyscallConn()
	require.NoError(p.t, err)
	require.NoError(p.t, conntest.Setting(option)("", "", raw))
}

// sender is a socket that writes bursts.
type sender struct {
	*recorder
	t    *testing.T
	conn *reactor.PacketConn
}

func newSender(t *testing.T, r *conntest.Rig, addr string, cfg reactor.PacketConfig) sender {
	h := record()
	listen(t, r, addr, h, cfg)
	return sender{h, t, testkit.Receive(t, h.opened)}
}

// burst queues a datagram of each size within one turn, and returns them.
func (s sender) burst(to reactor.Route, sizes ...int) (sent []string) {
	on(s.t, s.conn, func() {
		for i, size := range sizes {
			data := conntest.Noise(i, size)
			assert.NoError(s.t, s.conn.WriteTo(data, to))
			sent = append(sent, string(data))
		}
	})
	return sent
}

func times(n, size int) []int { return slices.Repeat([]int{size}, n) }

// With UDP_GRO, a plain read shows each run as it was sent.
func TestBurstsLeaveAsRunsWithinTheKernelsLimits(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		for _, host := range []string{v4, v6} {
			s, p, buf := newSender(t, r, net.JoinHostPort(host, "0"), defaults), newPeer(t, host), make([]byte, 1<<16)
			p.set(receiveRuns)
			for _, c := range []struct{ sizes, runs []int }{
				{times(60, 1200), []int{54 * 1200, 6 * 1200}},
				{times(70, 10), []int{640, 60}},
				{[]int{100, 100, 40, 40, 100}, []int{240, 40, 100}},
				{[]int{0, 0, 5, 0, 5, 5}, []int{0, 0, 5, 0, 10}},
				{[]int{65507, 1, 40000, 40000}, []int{65507, 1, 40000, 40000}},
			} {
				s.burst(p.route(), c.sizes...)
				for _, want := range c.runs {
					n, err := p.Read(buf)
					require.NoError(t, err)
					require.Equal(t, want, n, "of %v", c.sizes)
				}
			}
		}
	})
}

func TestBurstArrivesAsItsDatagrams(t *testing.T) {
	sizes := slices.Concat(times(5, 1200), []int{7, 7, 0, 0, 1200, 1201, 1}, times(70, 3))
	each(t, func(t *testing.T, r *conntest.Rig) {
		for _, host := range []string{v4, v6} {
			s, plain, h := newSender(t, r, ":0", defaults), newPeer(t, host), record()
			for _, want := range s.burst(plain.route(), sizes...) {
				plain.expect(want)
			}
			ln := listen(t, r, net.JoinHostPort(host, "0"), h, reactor.PacketConfig{MaxPacket: 1000})
			for _, want := range s.burst(reactor.Route{Peer: addrPort(ln.Addr())}, sizes...) {
				got := testkit.Receive(t, h.packets)
				require.Equal(t, want[:min(len(want), 1000)], string(got.Data))
				require.Equal(t, len(want) > 1000, got.Truncated)
			}
		}
	})
}

func TestRunEndsWhereEitherAddressChanges(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		s, peers := newSender(t, r, ":0", defaults), []peer{newPeer(t, v4), newPeer(t, v4)}
		forEach := func(fn func(peer, netip.Addr)) {
			for _, stop := range [][2]byte{{0, 2}, {0, 2}, {0, 3}, {0, 3}, {1, 3}, {1, 3}} {
				fn(peers[stop[0]], netip.AddrFrom4([4]byte{127, 0, 0, stop[1]}))
			}
		}
		on(t, s.conn, func() {
			forEach(func(p peer, source netip.Addr) {
				assert.NoError(t, s.conn.WriteTo([]byte("same"), reactor.Route{Peer: p.route().Peer, Local: source}))
			})
		})
		forEach(func(p peer, source netip.Addr) { assert.Equal(t, source, p.expect("same").Addr()) })
	})
}

func TestRefusedRunsLeaveSinglyWithNoError(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		for host, obstacle := range map[string]conntest.Option{
			v4: {Level: unix.SOL_SOCKET, Name: unix.SO_NO_CHECK, Value: 1},
			v6: {Level: unix.IPPROTO_IPV6, Name: unix.IPV6_MTU, Value: 1280}, // Alone, each is fragmented.
		} {
			s, p := newSender(t, r, net.JoinHostPort(host, "0"), setting(obstacle)), newPeer(t, host)
			p.set(receiveRuns) // A run would show.
			for range 3 {
				for _, want := range s.burst(p.route(), 1, 2000, 2000, 2000, 5) {
					p.expect(want)
				}
			}
			assert.Empty(t, s.errs)
		}
	})
}

func TestEachDatagramOfAnUnsendableRunFailsAndRunsResumeLater(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		s, p := newSender(t, r, loopback, defaults), newPeer(t, v4)
		p.set(receiveRuns)
		const failing, singles = 1020, 1024
		s.burst(reactor.Route{Peer: netip.MustParseAddrPort(loopback)}, times(failing, 10)...)
		for range failing {
			require.ErrorIs(t, testkit.Receive(t, s.errs), syscall.EINVAL)
		}
		for _, want := range s.burst(p.route(), times(singles-failing, 10)...) {
			p.expect(want)
		}
		if !onPortable(r) {
			run := s.burst(p.route(), 10, 10)
			p.expect(run[0] + run[1])
		}
		assert.Empty(t, s.errs)
	})
}

func TestSegmentSizeOfTheUsersOwnStillCutsEachWrite(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		p := newPeer(t, v4)
		s := newSender(t, r, loopback, setting(conntest.Option{Level: unix.IPPROTO_UDP, Name: unix.UDP_SEGMENT, Value: 100}))
		for _, written := range s.burst(p.route(), 150, 150) {
			p.expect(written[:100])
			p.expect(written[100:])
		}
	})
}

func TestOtherReaderOfAnAdoptedSocketGetsNoRuns(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		old := newPeer(t, v4)
		file, err := old.File()
		require.NoError(t, err)
		defer file.Close()
		ln, err := r.ServePacket(old.UDPConn, echo, defaults)
		require.NoError(t, err)
		require.NoError(t, ln.Close())

		successor, err := net.FilePacketConn(file)
		require.NoError(t, err)
		defer successor.Close()
		p := peer{successor.(*net.UDPConn), t}
		for _, want := range newSender(t, r, loopback, defaults).burst(p.route(), 10, 10, 10) {
			p.expect(want)
		}
	})
}

func TestOwnSocketsReceiveRunsUnlessControlSaysOtherwise(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		var kept syscall.RawConn
		receivesRuns := func() (value int) {
			require.NoError(t, kept.Control(func(fd uintptr) { value, _ = unix.GetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_GRO) }))
			return value
		}
		for want, options := range [][]conntest.Option{{{Level: unix.IPPROTO_UDP, Name: unix.UDP_GRO}}, nil} {
			cfg := reactor.PacketConfig{Control: func(network, address string, c syscall.RawConn) error {
				kept = c
				return conntest.Setting(options...)(network, address, c)
			}}
			ln := listen(t, r, loopback, echo, cfg)
			assert.Equal(t, want, receivesRuns())
			looptest.Value(t, r.Next().DialPacket(t.Context(), "udp", ln.Addr().String(), echo, cfg))
			assert.Equal(t, want, receivesRuns())
		}
	})
}

func TestRunKeepsItsSizeAndAddressAmongManyControlMessages(t *testing.T) {
	options := []conntest.Option{{Level: unix.SOL_SOCKET, Name: unix.SO_TIMESTAMPING, Value: unix.SOF_TIMESTAMPING_RX_SOFTWARE | unix.SOF_TIMESTAMPING_SOFTWARE}}
	for level, names := range map[int][]int{
		unix.SOL_SOCKET:   {unix.SO_TIMESTAMPNS, unix.SO_RXQ_OVFL},
		unix.IPPROTO_IP:   {unix.IP_RECVTTL, unix.IP_RECVTOS, unix.IP_RECVORIGDSTADDR},
		unix.IPPROTO_IPV6: {unix.IPV6_RECVHOPLIMIT, unix.IPV6_RECVTCLASS, unix.IPV6_RECVORIGDSTADDR},
	} {
		for _, name := range names {
			options = append(options, conntest.Option{Level: level, Name: name, Value: 1})
		}
	}
	each(t, func(t *testing.T, r *conntest.Rig) {
		h, s := record(), newSender(t, r, ":0", defaults)
		port := addrPort(listen(t, r, ":0", h, setting(options...)).Addr()).Port()
		for _, asked := range []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.IPv6Loopback()} {
			for _, want := range s.burst(reactor.Route{Peer: netip.AddrPortFrom(asked, port)}, 10, 10, 5) {
				got := testkit.Receive(t, h.packets)
				assert.Equal(t, want, string(got.Data))
				assert.Equal(t, asked, got.From.Local)
			}
		}
	})
}

// flood leaves runs of 50 datagrams in a socket. The datagrams have two bytes, which count up.
func flood(t *testing.T, to net.Addr, datagrams int) {
	p := newPeer(t, v4)
	p.set(conntest.Option{Level: unix.IPPROTO_UDP, Name: unix.UDP_SEGMENT, Value: 2})
	var all []byte
	for i := range datagrams {
		all = append(all, byte(i>>8), byte(i))
	}
	for run := range slices.Chunk(all, 100) {
		p.send(addrPort(to), string(run))
	}
}

// C6
func TestFloodsOfRunsTakeTurnsAndKeepTheirOrder(t *testing.T) {
	const total = 2000
	each(t, func(t *testing.T, r *conntest.Rig) {
		var got [2]int
		lead, done := 0, make(chan struct{}, len(got))
		release := looptest.Block(t, r.Next())
		for i := range got {
			flood(t, listen(t, r, loopback, reactor.PacketHandlerFunc(func(_ *reactor.PacketConn, p reactor.Packet) {
				assert.Equal(t, []byte{byte(got[i] >> 8), byte(got[i])}, p.Data)
				got[i]++
				lead = max(lead, got[i]-got[1-i])
				if got[i] == total {
					done <- struct{}{}
				}
			}), reactor.PacketConfig{Control: conntest.Setting(receiveRuns)}).Addr(), total)
		}
		release()
		testkit.Receive(t, done)
		testkit.Receive(t, done)
		assert.LessOrEqual(t, lead, 2*128, "one may start a turn before the other")
	})
}

// The Rig checks that their memory is given back.
func TestCloseDropsDatagramsThatWaitForTheirTurn(t *testing.T) {
	const last = 200
	each(t, func(t *testing.T, r *conntest.Rig) {
		release, calls := looptest.Block(t, r.Next()), 0
		ln := listen(t, r, loopback, reactor.PacketHandlerFunc(func(c *reactor.PacketConn, _ reactor.Packet) {
			calls++
			if calls == last {
				assert.NoError(t, c.Close())
			}
		}), defaults)
		flood(t, ln.Addr(), 1000)
		release()
		looptest.Value(t, ln.Closed())
		assert.Equal(t, last, calls)
	})
}
