//go:build linux

package cpus

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// MeasureUse returns a function that tells for how long, added up, the CPUs of s have
// not been idle since. That includes what a hypervisor gave to other guests.
func (s Set) MeasureUse() (used func() time.Duration) {
	start, idle := time.Now(), s.idle()
	return func() time.Duration { return time.Duration(len(s))*time.Since(start) - (s.idle() - idle) }
}

func (s Set) idle() (total time.Duration) {
	const tick = 10 * time.Millisecond // Fixed by the kernel's ABI.
	stat, _ := os.ReadFile("/proc/stat")
	for line := range strings.Lines(string(stat)) {
		var cpu int
		var other, idle, iowait time.Duration
		_, err := fmt.Sscanf(line, "cpu%d %d %d %d %d %d", &cpu, &other, &other, &other, &idle, &iowait)
		if err == nil && !strings.HasPrefix(line, "cpu ") && slices.Contains(s, cpu) {
			total += (idle + iowait) * tick
		}
	}
	return total
}
