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
