package codec_test

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

const (
	v1Header    = "PROXY TCP4 192.0.2.1 198.51.100.2 1000 443\r\n"
	v2Signature = "\r\n\r\n\x00\r\nQUIT\n"

	ipv4Block, ipv4Ends = "\xc0\x00\x02\x01\xc6\x33\x64\x02\x03\xe8\x01\xbb", "192.0.2.1:1000 198.51.100.2:443"
	socketEnds          = ""
)

var (
	unixBlock = strings.Repeat("\x00", 216)
	loopback  = prefixes("127.0.0.1/32", "::1/128")
	anybody   = prefixes("0.0.0.0/0", "::/0")
)

func prefixes(texts ...string) (ps []netip.Prefix) {
	for _, text := range texts {
		ps = append(ps, netip.MustParsePrefix(text))
	}
	return ps
}

func behindProxy(trusted []netip.Prefix) reactor.ConnConfig {
	return reactor.ConnConfig{Prefaces: []reactor.Preface{codec.Proxy(trusted...)}}
}

func withLength(value string) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(len(value)))) + value
}

func tlv(kind byte, value string) string { return string([]byte{kind}) + withLength(value) }

func v2Header(versionAndCommand, protocol byte, rest string) string {
	return v2Signature + string([]byte{versionAndCommand, protocol}) + withLength(rest)
}

// v2Checksummed puts a checksum between before and after.
func v2Checksummed(protocol byte, before, after string) string {
	header := []byte(v2Header(0x21, protocol, before+tlv(3, "\x00\x00\x00\x00")+after))
	binary.BigEndian.PutUint32(header[len(header)-len(after)-4:], crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
	return string(header)
}

func v2Addresses(source, destination netip.AddrPort) string {
	block := append(source.Addr().AsSlice(), destination.Addr().AsSlice()...)
	return string(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(block, source.Port()), destination.Port()))
}

func endsOf(c conntest.Ends) string { return c.RemoteAddr().String() + " " + c.LocalAddr().String() }

var goodHeaders = map[string]struct{ header, ends string }{
	"v1 IPv4":         {v1Header, ipv4Ends},
	"v1 extremes":     {"PROXY TCP4 0.0.0.0 255.255.255.255 0 65535\r\n", "0.0.0.0:0 255.255.255.255:65535"},
	"v1 IPv6":         {"PROXY TCP6 2001:DB8::1 2001:0db8:0:0:0:0:0:2 1 2\r\n", "[2001:db8::1]:1 [2001:db8::2]:2"},
	"v1 IPv4-mapped":  {"PROXY TCP6 ::ffff:192.0.2.1 ::ffff:198.51.100.2 1000 443\r\n", ipv4Ends},
	"v1 unknown":      {"PROXY UNKNOWN\r\n", socketEnds},
	"v1 of 107 bytes": {"PROXY UNKNOWN " + strings.Repeat("\xff", 91) + "\r\n", socketEnds},

	"v2 IPv4": {v2Header(0x21, 0x11, ipv4Block), ipv4Ends},
	"v2 IPv6": {
		v2Header(0x21, 0x21, v2Addresses(netip.MustParseAddrPort("[2001:db8::1]:1"), netip.MustParseAddrPort("[2001:db8::2]:2"))),
		"[2001:db8::1]:1 [2001:db8::2]:2",
	},
	"v2 TLVs":                  {v2Header(0x21, 0x11, ipv4Block+tlv(2, "example.com")+tlv(4, "")+tlv(0xea, "\x01")), ipv4Ends},
	"v2 checksum":              {v2Checksummed(0x11, ipv4Block+tlv(1, "h2"), tlv(5, "id")), ipv4Ends},
	"v2 of 16 KiB":             {v2Header(0x21, 0x11, ipv4Block+tlv(4, strings.Repeat("x", 16<<10-31))), ipv4Ends},
	"v2 local":                 {v2Header(0x20, 0, ""), socketEnds},
	"v2 local with addresses":  {v2Header(0x20, 0x11, ipv4Block), socketEnds},
	"v2 local with any family": {v2Header(0x20, 0xff, "?"), socketEnds},
	"v2 unspecified":           {v2Header(0x21, 0, "?"), socketEnds},
	"v2 unspecified transport": {v2Header(0x21, 0x10, ipv4Block), socketEnds},
	"v2 UDP":                   {v2Header(0x21, 0x12, ipv4Block), socketEnds},
	"v2 Unix":                  {v2Checksummed(0x31, unixBlock, ""), socketEnds},
	"v2 Unix datagram":         {v2Header(0x21, 0x32, unixBlock), socketEnds},
}

// Each input ends with the byte that must give it away.
var badHeaders = map[string]struct{ input, cause string }{
	"HTTP":             {"G", "missing"},
	"TLS":              {"\x16", "missing"},
	"POST":             {"PO", "missing"},
	"no space":         {"PROXY\r", "missing"},
	"broken signature": {v2Signature[:11] + "\x1b", "missing"},

	"v1 empty":             {"PROXY \r\n", "malformed"},
	"v1 bare LF":           {"PROXY TCP4 1.1.1.1 2.2.2.2 1 2\n", "without CR"},
	"v1 unknown, bare LF":  {"PROXY UNKNOWN\n", "without CR"},
	"v1 bare CR":           {"PROXY TCP4 1.1.1.1 2.2.2.2 1 2\r\r\n", "malformed"},
	"v1 UNKNOWNS":          {"PROXY UNKNOWNS\r\n", "malformed"},
	"v1 UDP":               {"PROXY UDP4 1.1.1.1 2.2.2.2 1 2\r\n", "malformed"},
	"v1 lower case":        {"PROXY tcp4 1.1.1.1 2.2.2.2 1 2\r\n", "malformed"},
	"v1 one port":          {"PROXY TCP4 1.1.1.1 2.2.2.2 1\r\n", "malformed"},
	"v1 empty port":        {"PROXY TCP4 1.1.1.1 2.2.2.2 1 \r\n", "malformed"},
	"v1 two spaces":        {"PROXY TCP4  1.1.1.1 2.2.2.2 1 2\r\n", "malformed"},
	"v1 last space":        {"PROXY TCP4 1.1.1.1 2.2.2.2 1 2 \r\n", "malformed"},
	"v1 octal address":     {"PROXY TCP4 01.1.1.1 2.2.2.2 1 2\r\n", "malformed"},
	"v1 octal port":        {"PROXY TCP4 1.1.1.1 2.2.2.2 01 2\r\n", "malformed"},
	"v1 signed port":       {"PROXY TCP4 1.1.1.1 2.2.2.2 1 +2\r\n", "malformed"},
	"v1 large port":        {"PROXY TCP4 1.1.1.1 2.2.2.2 65536 2\r\n", "malformed"},
	"v1 IPv6 in TCP4":      {"PROXY TCP4 1.1.1.1 ::ffff:2.2.2.2 1 2\r\n", "malformed"},
	"v1 IPv4 in TCP6":      {"PROXY TCP6 1.1.1.1 ::2 1 2\r\n", "malformed"},
	"v1 zone":              {"PROXY TCP6 fe80::1%lo ::2 1 2\r\n", "malformed"},
	"v1 terminal sequence": {"PROXY TCP4 \x1b[2J\xff\u202e 2.2.2.2 1 2\r\n", "malformed"},
	"v1 of 108 bytes":      {"PROXY UNKNOWN " + strings.Repeat("x", 92) + "\r", "too large"},

	"v2 as version 1":    {v2Header(0x11, 0x11, ipv4Block)[:16], "version 1"},
	"v2 command":         {v2Header(0x22, 0x11, ipv4Block)[:16], "command 2"},
	"v2 family":          {v2Header(0x21, 0x41, ipv4Block)[:16], "family 4"},
	"v2 transport":       {v2Header(0x21, 0x13, ipv4Block)[:16], "transport 3"},
	"v2 short IPv4":      {v2Header(0x21, 0x11, ipv4Block[1:])[:16], "addresses"},
	"v2 short IPv6":      {v2Header(0x21, 0x21, ipv4Block)[:16], "addresses"},
	"v2 short Unix":      {v2Header(0x21, 0x31, unixBlock[1:])[:16], "addresses"},
	"v2 above 16 KiB":    {v2Signature + "\x21\x11\x3f\xf1", "too large"},
	"v2 local and large": {v2Signature + "\x20\x00\xff\xff", "too large"},
	"v2 cut TLV":         {v2Header(0x21, 0x11, ipv4Block+"\x04\x00"), "no length"},
	"v2 long TLV":        {v2Header(0x21, 0x11, ipv4Block+"\x04\x00\x02x"), "overruns"},
	"v2 short checksum":  {v2Header(0x21, 0x11, ipv4Block+tlv(3, "abc")), "wrong CRC32C"},
	"v2 wrong checksum":  {strings.Replace(v2Checksummed(0x11, ipv4Block, tlv(5, "id")), "id", "ID", 1), "wrong CRC32C"},
	"v2 two checksums":   {v2Checksummed(0x11, ipv4Block, tlv(3, "abcd")), "two CRC32C"},
}

func TestProxyHeaderSetsTheAddressesBeforeOnOpen(t *testing.T) {
	for name, test := range goodHeaders {
		t.Run(name, func(t *testing.T) {
			sim := reactortest.New(t, reactor.Config{})
			h := conntest.Record(t, conntest.Script{
				Open: func(c *reactor.Conn) { _, _ = c.Write([]byte(endsOf(c))) },
				Data: conntest.Echo,
			})
			whole := func(p *reactortest.Peer, s string) { p.Send(s) }
			for _, send := range []func(*reactortest.Peer, string){whole, (*reactortest.Peer).Trickle} {
				peer, want := sim.Accept(h, behindProxy(anybody)), test.ends
				if want == socketEnds {
					want = endsOf(peer.Conn())
				}
				send(peer, test.header+v1Header) // A second header is the client's data.
				peer.Expect(want + v1Header)
			}
		})
	}
}

func TestBadProxyHeaderIsRefusedAsSoonAsItShows(t *testing.T) {
	for name, test := range badHeaders {
		t.Run(name, func(t *testing.T) {
			sim, h := reactortest.New(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
			peer := sim.Accept(h, behindProxy(anybody))
			peer.Trickle(test.input)
			require.ErrorIs(t, peer.Err(), reactor.ErrPreface)
			require.ErrorContains(t, peer.Err(), test.cause)
			require.Regexp(t, `^[ -~]+$`, peer.Err().Error())
			if test.cause == "too large" {
				require.ErrorIs(t, peer.Err(), codec.ErrTooLarge)
			}
			require.False(t, peer.EOF(), "the peer is reset")
			require.Zero(t, h.Waiting())
		})
	}
}

func TestProxyHeaderThatIsCutOrSlowSaysSo(t *testing.T) {
	sim, h := reactortest.New(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
	endings := map[error]func(*reactortest.Peer){
		io.ErrUnexpectedEOF:    (*reactortest.Peer).CloseWrite,
		syscall.ECONNRESET:     (*reactortest.Peer).Reset,
		os.ErrDeadlineExceeded: func(*reactortest.Peer) { sim.Advance(10 * time.Second) },
	}
	for _, header := range []string{v1Header, goodHeaders["v2 checksum"].header} {
		for n := range len(header) {
			for cause, end := range endings {
				peer := sim.Accept(h, behindProxy(anybody))
				peer.Send(header[:n])
				end(peer)
				require.ErrorIs(t, peer.Err(), reactor.ErrPreface)
				require.ErrorIs(t, peer.Err(), cause)
			}
		}
	}
	require.Zero(t, h.Waiting())
}

func TestBadProxyHeaderEndsItsConnectionAlone(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: behindProxy(loopback)})
		good, bad := conntest.Dial(t, ln.Addr()), conntest.Dial(t, ln.Addr())
		good.Send(v1Header[:20])
		bad.Send("GET / HTTP/1.1\r\n")
		require.ErrorContains(t, r.Reports.Await(t, 1)[0], `missing PROXY header: the input starts with "G"`)
		good.Send(v1Header[20:] + "hello")
		good.Expect("hello")
		require.Equal(t, ipv4Ends, endsOf(h.Next().Conn))
	})
}

func TestUntrustedPeerIsClosedUnread(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: behindProxy(prefixes("10.0.0.0/8", "::/0"))})
		ln.Pause()
		r.Baseline()
		conntest.Dial(t, ln.Addr()) // Silence must not keep it open.
		conntest.Dial(t, ln.Addr()).Send(v1Header)
		ln.Resume()
		for _, err := range r.Reports.Await(t, 2) {
			require.ErrorIs(t, err, reactor.ErrPreface)
			require.ErrorContains(t, err, "127.0.0.1 is not a trusted proxy")
		}
		require.Zero(t, r.Baseline().BytesRead)
		require.Zero(t, h.Waiting())
	})
}

func TestWhichPeersAreTrusted(t *testing.T) {
	for _, test := range []struct {
		prefix, peer string
		trusted      bool
	}{
		{"10.0.0.0/8", "10.255.0.1:1", true},
		{"10.0.0.0/8", "11.0.0.0:1", false},
		{"10.1.2.3/8", "10.9.9.9:1", true},
		{"10.0.0.0/8", "[::ffff:10.0.0.1]:1", true},
		{"10.0.0.0/8", "[::10.0.0.1]:1", false},
		{"::ffff:10.0.0.0/104", "10.0.0.1:1", true},
		{"::ffff:10.0.0.0/104", "11.0.0.1:1", false},
		{"::/0", "10.0.0.1:1", false},
		{"::/0", "[::ffff:10.0.0.1]:1", false},
		{"0.0.0.0/0", "[::1]:1", false},
		{"fe80::/10", "[fe80::1%eth0]:1", true},
		{"fe80::/64", "[fe80:1::1%eth0]:1", false},
	} {
		err := codec.AdmitProxy(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(test.peer)), prefixes(test.prefix)...)
		assert.Equal(t, test.trusted, err == nil, "%+v: %v", test, err)
	}
	assert.ErrorIs(t, codec.AdmitProxy(new(net.TCPAddr), anybody...), syscall.ECONNRESET, "a peer with no address")
}

func TestProxyWithUnusablePrefixesTrustsNobody(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	for _, trusted := range [][]netip.Prefix{
		nil,
		{anybody[0], {}},
		{anybody[0], netip.PrefixFrom(netip.IPv6Loopback(), 129)},
		prefixes("0.0.0.0/0", "::ffff:10.0.0.0/8"), // That would be ::/8.
	} {
		require.ErrorIs(t, sim.Accept(conntest.Echo, behindProxy(trusted)).Err(), reactor.ErrConfig)
	}
}

func TestSecondProxyTrustsByTheFirstHeader(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	cfg := reactor.ConnConfig{Prefaces: []reactor.Preface{codec.Proxy(anybody...), codec.Proxy(prefixes("203.0.113.0/24")...)}}
	relayed, direct := sim.Accept(conntest.Echo, cfg), sim.Accept(conntest.Echo, cfg)
	relayed.Send("PROXY TCP4 203.0.113.1 203.0.113.2 1 2\r\n" + v1Header)
	require.Equal(t, ipv4Ends, endsOf(relayed.Conn()))
	direct.Send(v1Header + v1Header)
	require.ErrorContains(t, direct.Err(), "192.0.2.1 is not a trusted proxy")
}
