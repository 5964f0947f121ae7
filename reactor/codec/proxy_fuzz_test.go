package codec_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor/codec"
)

// verdict is all that a header's reader learns. It is zero while the header is incomplete.
type verdict struct {
	Size                int
	Source, Destination netip.AddrPort
	Err                 string
}

// parseInPieces offers stream as a connection would, if it came in pieces whose sizes
// cycle through cuts, each plus one. With no cuts it comes whole.
func parseInPieces(stream, cuts []byte) verdict {
	for i, arrived, need := 0, 0, 0; arrived < len(stream); i++ {
		piece := len(stream)
		if len(cuts) > 0 {
			piece = int(cuts[i%len(cuts)]) + 1
		}
		arrived = min(arrived+piece, len(stream))
		if arrived < need {
			continue
		}
		size, source, destination, err := codec.ParseProxyHeader(stream[:arrived:arrived])
		if err != nil {
			return verdict{Err: err.Error()}
		}
		if size <= arrived {
			return verdict{size, source, destination, ""}
		}
		need = size
	}
	return verdict{}
}

func FuzzSameProxyHeaderHoweverTheStreamIsCut(f *testing.F) {
	for _, test := range goodHeaders {
		if len(test.header) < 300 { // Large inputs slow the fuzzer.
			f.Add([]byte(test.header+"data"), []byte{6, 1})
		}
	}
	for _, test := range badHeaders {
		f.Add([]byte(test.input+"\r\n"), []byte{14})
	}
	f.Fuzz(func(t *testing.T, stream, cuts []byte) {
		original := bytes.Clone(stream)
		whole := parseInPieces(stream, nil)
		require.Equal(t, whole, parseInPieces(stream, cuts))
		require.Equal(t, whole, parseInPieces(stream, []byte{0}))
		require.Equal(t, original, stream)
		require.False(t, bytes.ContainsFunc([]byte(whole.Err), func(r rune) bool { return r < ' ' || r > '~' }), "%q", whole.Err)
		if whole == (verdict{}) {
			require.Less(t, len(stream), 16<<10, "it still waits")
		}
		if whole.Size > 0 {
			require.Equal(t, whole, parseInPieces(stream[:whole.Size], nil), "without what follows")
			require.Zero(t, parseInPieces(stream[:whole.Size-1], nil), "without its last byte")
			require.Equal(t, whole.Source.Addr().BitLen(), whole.Destination.Addr().BitLen())
		}
	})
}

func FuzzGeneratedProxyHeadersComeBack(f *testing.F) {
	f.Add([]byte("\xc0\x00\x02\x01\xc6\x33\x64\x02"), false, uint16(0), uint16(65535), "", []byte("PROXY "))
	f.Add(bytes.Repeat([]byte{0xff}, 32), true, uint16(65535), uint16(65535), "value", []byte("\r\n"))
	f.Fuzz(func(t *testing.T, ips []byte, ipv6 bool, sourcePort, destinationPort uint16, value string, data []byte) {
		name, protocol, size := "TCP4", byte(0x11), 4
		if ipv6 {
			name, protocol, size = "TCP6", 0x21, 16
		}
		ips = append(bytes.Clone(ips), make([]byte, 2*size)...)
		from, _ := netip.AddrFromSlice(ips[:size])
		to, _ := netip.AddrFromSlice(ips[size : 2*size])
		source, destination := netip.AddrPortFrom(from, sourcePort), netip.AddrPortFrom(to, destinationPort)
		addresses, field := v2Addresses(source, destination), tlv(0xe0, value[:min(len(value), 4<<10)])
		for _, header := range []string{
			fmt.Sprintf("PROXY %s %v %v %d %d\r\n", name, from, to, sourcePort, destinationPort),
			v2Header(0x21, protocol, addresses+field),
			v2Checksummed(protocol, addresses+field, field),
		} {
			require.Equal(t, verdict{len(header), source, destination, ""}, parseInPieces(append([]byte(header), data...), data))
		}
	})
}
