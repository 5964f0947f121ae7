//go:build linux

package child

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Processes come and go while /proc is read, so what has gone is left out.

func groupMembers(group int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if g, _ := syscall.Getpgid(pid); g == group {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// openFiles returns names such as "socket:[1234]".
func openFiles(pid int) (names []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		name, _ := os.Readlink(link)
		names = append(names, name)
	}
	return names
}

// listeningSockets maps names as openFiles gives them to addresses to dial.
func listeningSockets(network string) map[string]netip.AddrPort {
	listening := map[string]string{"TCP": "0A", "UDP": "07"}[network] // The kernel's LISTEN and CLOSE.
	sockets := map[string]netip.AddrPort{}
	for _, version := range []string{"", "6"} {
		f, err := os.Open("/proc/net/" + strings.ToLower(network) + version)
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(f)
		for lines.Scan(); lines.Scan(); { // The first line is a heading.
			field := strings.Fields(lines.Text())
			if len(field) >= 10 && field[3] == listening {
				sockets["socket:["+field[9]+"]"] = parseAddress(field[1])
			} else if network == "TCP" {
				break // Listeners come first, and the rest can be very many.
			}
		}
		_ = f.Close()
	}
	return sockets
}

// parseAddress reads the like of "0100007F:1F90", where each 32 bits of the
// address are a number in the machine's byte order.
func parseAddress(s string) netip.AddrPort {
	host, hexPort, _ := strings.Cut(s, ":")
	var ip []byte
	for ; len(host) >= 8; host = host[8:] {
		word, _ := strconv.ParseUint(host[:8], 16, 32)
		ip = binary.NativeEndian.AppendUint32(ip, uint32(word))
	}
	addr, _ := netip.AddrFromSlice(ip)
	if addr.IsUnspecified() {
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	port, _ := strconv.ParseUint(hexPort, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// residentBytes counts pages through smaps, as the figures in statm lag behind.
func residentBytes(pid int) (int64, error) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return 0, err
	}
	_, rss, _ := strings.Cut(string(rollup), "\nRss:")
	var kiB int64
	_, err = fmt.Sscan(rss, &kiB)
	return kiB << 10, err
}

func mapsRing(pid int) bool {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return bytes.Contains(maps, []byte("[io_uring]"))
}
