package datagram_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C24
func TestDatagramsThatTheKernelMergedComeOneByOne(t *testing.T) {
	const segment, total = 1000, 3500
	merge := conntest.Setting(
		conntest.Option{Level: unix.IPPROTO_UDP, Name: unix.UDP_GRO, Value: 1},
		conntest.Option{Level: unix.SOL_SOCKET, Name: unix.SO_TIMESTAMPNS, Value: 1},
	)
	cut := net.Dialer{Control: conntest.Setting(conntest.Option{Level: unix.IPPROTO_UDP, Name: unix.UDP_SEGMENT, Value: segment})}
	each(t, func(t *testing.T, r *conntest.Rig) {
		for _, limit := range []int{segment, 600, 2 * total} {
			h, data := record(), conntest.Noise(limit, total)
			ln := listen(t, r, "127.0.0.1:0", h, reactor.PacketConfig{MaxPacket: limit, Control: merge})
			sender, err := cut.Dial("udp", ln.Addr().String())
			require.NoError(t, err)
			_, err = sender.Write(data)
			require.NoError(t, err)
			require.NoError(t, sender.Close())

			for at := 0; at < total; at += segment {
				sent, got := data[at:min(at+segment, total)], testkit.Receive(t, h.packets)
				require.Equal(t, sent[:min(len(sent), limit)], got.Data)
				require.Equal(t, len(sent) > limit, got.Truncated)
				require.Equal(t, addrPort(sender.LocalAddr()), got.From.Peer)
			}
		}
	})
}

// C24
func TestPortZeroWithReusePortGivesAPortThatNobodyHas(t *testing.T) {
	const listeners = 700 // Picked blindly from 28,000 ports, about eight would clash.
	each(t, func(t *testing.T, r *conntest.Rig) {
		taken := make(map[string]bool)
		for range listeners {
			addr := listen(t, r, "127.0.0.17:0", echo, reactor.PacketConfig{ReusePort: true}).Addr().String()
			require.False(t, taken[addr], addr)
			taken[addr] = true
		}
	})
}

// C24
func TestSocketThatOthersMakeBlockingNeverHoldsUpTheLoop(t *testing.T) {
	each(t, func(t *testing.T, r *conntest.Rig) {
		from, client := newPeer(t, "127.0.0.1"), newPeer(t, "127.0.0.1")
		shared, err := from.File()
		require.NoError(t, err)
		defer shared.Close()
		ln, err := r.ServePacket(from.UDPConn, echo, reactor.PacketConfig{})
		require.NoError(t, err)
		require.NoError(t, unix.SetNonblock(int(shared.Fd()), false))
		client.echo(addrPort(ln.Addr()), "one of a batch")
		looptest.Run(t, r, looptest.Nothing)
	})
}
