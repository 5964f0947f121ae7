//go:build linux

// Package cpus keeps a server and its load on separate CPUs.
package cpus

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Set lists CPUs by number. The empty Set means any CPU.
type Set []int

// Split gives n of the CPUs that this process may use to the server, and others
// to the load. With too few to go round, both Sets are empty.
func Split(n int) (server, load Set, err error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil {
		return nil, nil, os.NewSyscallError("sched_getaffinity", err)
	}
	var allowed Set
	for cpu := range 8 * int(unsafe.Sizeof(mask)) {
		if mask.IsSet(cpu) {
			allowed = append(allowed, cpu)
		}
	}
	server, load = split(allowed, n, coreOf)
	return server, load, nil
}

// split prefers one CPU from each core, since two threads of a core slow each
// other down and the load would show in the server's CPU time.
func split(allowed Set, n int, coreOf func(cpu int) string) (server, load Set) {
	usable, seen := Set{}, map[string]bool{}
	for _, cpu := range allowed {
		if core := coreOf(cpu); !seen[core] {
			usable, seen[core] = append(usable, cpu), true
		}
	}
	if len(usable) <= n {
		usable = allowed
	}
	if len(usable) <= n {
		return nil, nil
	}
	// A request costs the load about what it costs the server, so twice the
	// server's CPUs are enough.
	return slices.Clip(usable[:n]), usable[n:min(len(usable), 3*n)]
}

func coreOf(cpu int) string {
	siblings, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
	return string(siblings)
}

// Pin confines the calling goroutine, and the processes that it starts, to s.
// The goroutine keeps its thread, which ends with it, so nothing else is confined.
func (s Set) Pin() error {
	runtime.LockOSThread()
	if len(s) == 0 {
		return nil
	}
	var mask unix.CPUSet
	for _, cpu := range s {
		mask.Set(cpu)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &mask))
}
