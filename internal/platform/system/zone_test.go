//go:build linux && (amd64 || arm64)

package system_test

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/testkit"
)

func linkLocal(index int) []byte {
	raw := make([]byte, unix.SizeofSockaddrInet6)
	binary.NativeEndian.PutUint16(raw, unix.AF_INET6)
	copy(raw[8:], netip.MustParseAddr("fe80::1").AsSlice())
	binary.NativeEndian.PutUint32(raw[24:], uint32(index))
	return raw
}

func TestZonesAreSpelledAsInPackageNet(t *testing.T) {
	testkit.CheckLeaks(t)
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, ifi := range interfaces {
		for _, zone := range []string{ifi.Name, strconv.Itoa(ifi.Index)} {
			index, err := system.ZoneIndex(zone)
			require.NoError(t, err)
			require.EqualValues(t, ifi.Index, index)
		}
		raw := linkLocal(ifi.Index)
		decoded := system.DecodeAddress(raw)
		require.Equal(t, ifi.Name, decoded.IP.Addr().Zone())
		require.Zero(t, testing.AllocsPerRun(100, func() {
			decoded = system.DecodeAddress(raw)
			_, _ = system.ZoneIndex(ifi.Name)
		}), "each datagram would pay for it")
	}

	require.Equal(t, "999999", system.DecodeAddress(linkLocal(999999)).IP.Addr().Zone())
	_, err = system.ZoneIndex("no-such-link")
	require.ErrorIs(t, err, unix.ENODEV)
}
