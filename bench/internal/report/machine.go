package report

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
)

// Machine says where a report was made.
type Machine struct {
	Kernel string `json:"kernel"`
	Arch   string `json:"arch"`
	CPU    string `json:"cpu"`
	CPUs   int    `json:"cpus"`
	Go     string `json:"go"`

	WhyNotIOURing string `json:"io_uring_error,omitempty"`
}

// ThisMachine describes the machine that the program runs on.
func ThisMachine() Machine {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	m := Machine{Kernel: strings.TrimSpace(string(release)), Arch: runtime.GOARCH, CPU: runtime.GOARCH, CPUs: runtime.NumCPU(), Go: runtime.Version()}
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil { // arm64 gives none.
		m.CPU = string(model[1])
	}
	return m
}

func (m Machine) String() string {
	return fmt.Sprintf("Linux %s, %s, %s, %s", m.Kernel, m.CPU, count(m.CPUs, "CPU"), m.Go)
}

// differences says in which ways m, the machine of A, is unlike that of B.
func (m Machine) differences(b Machine) (found []string) {
	ring := map[bool]string{true: "available", false: "unavailable"}
	for _, trait := range [][3]string{
		{"the CPU", m.CPU, b.CPU},
		{"the number of CPUs", fmt.Sprint(m.CPUs), fmt.Sprint(b.CPUs)},
		{"the architecture", m.Arch, b.Arch},
		{"the kernel", m.Kernel, b.Kernel},
		{"Go", m.Go, b.Go},
		{"io_uring", ring[m.WhyNotIOURing == ""], ring[b.WhyNotIOURing == ""]},
	} {
		if trait[1] != trait[2] {
			found = append(found, fmt.Sprintf("%s is %s in A and %s in B", trait[0], trait[1], trait[2]))
		}
	}
	return found
}
