package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"
)

// proxyHeader is what starts a connection in the PROXY protocol. The specification is
// proxy-protocol.txt, in HAProxy's documentation.
type proxyHeader struct {
	size                int            // Of one that is incomplete, the least that it could be.
	source, destination netip.AddrPort // Zero unless it describes a TCP connection.
}

const (
	v1Signature = "PROXY "
	v1MaxSize   = 107

	v2Signature = "\r\n\r\n\x00\r\nQUIT\n"
	v2FixedSize = 16 // The signature, version and command, family and transport, and length.
	v2MaxSize   = 16 << 10
)

// The values of version 2's fields.
const (
	commandLocal, commandProxy = 0, 1

	familyUnspecified, familyIPv4, familyIPv6, familyUnix = 0, 1, 2, 3

	transportUnspecified, transportStream, transportDatagram = 0, 1, 2

	tlvChecksum = 3
)

// addressesSize is the room that each family's two addresses take, with any ports.
var addressesSize = [...]int{familyIPv4: 12, familyIPv6: 36, familyUnix: 216}

// parseProxyHeader reads the header at the front of in. No result, nor any error's text,
// depends on what follows the header or on how the stream was cut.
func parseProxyHeader(in []byte) (proxyHeader, error) {
	signature, parse := v1Signature, parseV1
	if len(in) > 0 && in[0] == v2Signature[0] {
		signature, parse = v2Signature, parseV2
	}
	for i := range len(signature) {
		if i == len(in) {
			return proxyHeader{size: i + 1}, nil
		}
		if in[i] != signature[i] {
			return proxyHeader{}, fmt.Errorf("codec: missing PROXY header: the input starts with %+q", in[:i+1])
		}
	}
	return parse(in)
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("codec: malformed PROXY header: "+format, args...)
}

func parseV1(in []byte) (proxyHeader, error) {
	end := bytes.IndexByte(in[:min(len(in), v1MaxSize)], '\n')
	switch {
	case end < 0 && len(in) < v1MaxSize:
		return proxyHeader{size: len(in) + 1}, nil
	case end < 0:
		return proxyHeader{}, fmt.Errorf("%w: a PROXY header with no CRLF in %d bytes", ErrTooLarge, v1MaxSize)
	case in[end-1] != '\r':
		return proxyHeader{}, malformed("%+q ends without CR", in[:end+1])
	}
	h, line := proxyHeader{size: end + 1}, string(in[:end-1])
	switch fields := strings.Split(line, " "); {
	case fields[1] == "UNKNOWN":
		return h, nil
	case len(fields) == 6:
		h.source = parseV1Address(fields[1], fields[2], fields[4])
		h.destination = parseV1Address(fields[1], fields[3], fields[5])
	}
	if !h.source.IsValid() || !h.destination.IsValid() {
		return proxyHeader{}, malformed("%+q, want TCP4 or TCP6, two addresses of that family and two ports", line)
	}
	return h, nil
}

// parseV1Address returns the zero value for anything that the specification does not allow.
func parseV1Address(protocol, host, port string) netip.AddrPort {
	ip, err := netip.ParseAddr(host)
	inFamily := protocol == "TCP4" && ip.Is4() || protocol == "TCP6" && ip.Is6()
	if err != nil || !inFamily || ip.Zone() != "" {
		return netip.AddrPort{}
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || port[0] == '0' && port != "0" {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, uint16(n))
}

func parseV2(in []byte) (proxyHeader, error) {
	if len(in) < v2FixedSize {
		return proxyHeader{size: v2FixedSize}, nil
	}
	version, command, family, transport := in[12]>>4, in[12]&0xf, in[13]>>4, in[13]&0xf
	h := proxyHeader{size: v2FixedSize + int(binary.BigEndian.Uint16(in[14:]))}
	switch {
	case version != 2:
		return proxyHeader{}, malformed("version %d", version)
	case command > commandProxy:
		return proxyHeader{}, malformed("command %d", command)
	case h.size > v2MaxSize:
		return proxyHeader{}, fmt.Errorf("%w: a PROXY header of %d bytes, and the maximum is %d", ErrTooLarge, h.size, v2MaxSize)
	case command == commandLocal: // The rest must be ignored, even the family.
		return h, nil
	case family > familyUnix || transport > transportDatagram:
		return proxyHeader{}, malformed("family %d with transport %d", family, transport)
	case family == familyUnspecified || transport == transportUnspecified: // Nothing says where TLVs would start.
		return h, nil
	case h.size < v2FixedSize+addressesSize[family]:
		return proxyHeader{}, malformed("%d bytes for addresses that take %d", h.size-v2FixedSize, addressesSize[family])
	case h.size > len(in):
		return h, nil
	}
	tlvs := v2FixedSize + addressesSize[family]
	if err := checkTLVs(in[:h.size], tlvs); err != nil {
		return proxyHeader{}, err
	}
	if transport == transportStream && family != familyUnix {
		h.source, h.destination = parseV2Addresses(in[v2FixedSize:tlvs])
	}
	return h, nil
}

// parseV2Addresses reads two IP addresses of one size, and then their ports.
func parseV2Addresses(block []byte) (source, destination netip.AddrPort) {
	ips, ports := block[:len(block)-4], block[len(block)-4:]
	from, _ := netip.AddrFromSlice(ips[:len(ips)/2])
	to, _ := netip.AddrFromSlice(ips[len(ips)/2:])
	return netip.AddrPortFrom(from, binary.BigEndian.Uint16(ports)), netip.AddrPortFrom(to, binary.BigEndian.Uint16(ports[2:]))
}

// checkTLVs checks the optional fields that fill header[at:]. Each is a type, a length and a value.
func checkTLVs(header []byte, at int) error {
	hasChecksum := false
	for at < len(header) {
		kind, value := header[at], at+3
		if value > len(header) {
			return malformed("a TLV of type %#x has no length", kind)
		}
		at = value + int(binary.BigEndian.Uint16(header[at+1:]))
		switch {
		case at > len(header):
			return malformed("a TLV of type %#x overruns it by %d bytes", kind, at-len(header))
		case kind != tlvChecksum:
		case hasChecksum: // Each would cost a pass over the header.
			return malformed("two CRC32C checksums")
		case at-value != crc32.Size || !checksumMatches(header, value):
			return malformed("wrong CRC32C checksum")
		default:
			hasChecksum = true
		}
	}
	return nil
}

// checksumMatches checks the sum at header[at:], which was taken with zeros in its own place.
func checksumMatches(header []byte, at int) bool {
	table := crc32.MakeTable(crc32.Castagnoli) // It is made once.
	sum := crc32.Checksum(header[:at], table)
	sum = crc32.Update(sum, table, make([]byte, crc32.Size))
	sum = crc32.Update(sum, table, header[at+crc32.Size:])
	return sum == binary.BigEndian.Uint32(header[at:])
}
