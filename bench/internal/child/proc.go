//go:build linux

package child

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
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

// socketOwners maps the names of a process group's sockets to a member that holds each.
func socketOwners(group int) map[string]int {
	owners := map[string]int{}
	for _, pid := range groupMembers(group) {
		for _, file := range openFiles(pid) {
			if _, seen := owners[file]; !seen && strings.HasPrefix(file, "socket:") {
				owners[file] = pid
			}
		}
	}
	return owners
}

// listeningSockets yields those of a table in /proc/net, by their names as openFiles gives
// them, with addresses to dial. The kernel takes milliseconds to walk even an empty table.
func listeningSockets(table string) iter.Seq2[string, netip.AddrPort] {
	return func(yield func(string, netip.AddrPort) bool) {
		f, err := os.Open("/proc/net/" + table)
		if err != nil {
			return
		}
		defer func() { _ = f.Close() }()
		tcp, listening := strings.HasPrefix(table, "tcp"), "07" // An unconnected UDP socket is in CLOSE.
		if tcp {
			listening = "0A"
		}
		lines := bufio.NewScanner(f)
		for lines.Scan(); lines.Scan(); { // The first line is a heading.
			field := strings.Fields(lines.Text())
			listens := len(field) >= 10 && field[3] == listening
			if listens && !yield("socket:["+field[9]+"]", parseAddress(field[1])) || !listens && tcp {
				return // TCP's listeners come first, and the rest can be very many.
			}
		}
	}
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
