//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/ring"
)

// environment are the settings that decide whether io_uring may be used.
type environment struct {
	seccomp  bool
	disabled string // kernel.io_uring_disabled; empty before Linux 6.6.
	memlock  string
	files    string
}

func doctorCommand(*flag.FlagSet) func(context.Context) error {
	return func(context.Context) error {
		s := readEnvironment()
		fmt.Printf("%s\n\n%s\n", report.ThisMachine(), s)
		features, err := ring.Features()
		if err != nil {
			fmt.Printf("io_uring does not work here: %v\n\n%s\n", err, render.Wrap(s.advice(err)))
			return errors.New("until then, ringloop runs on epoll")
		}
		fmt.Printf("io_uring works here, with:\n  %s\n", strings.Join(features, "\n  "))
		if chosen := os.Getenv("RINGLOOP_BACKEND"); chosen != "" {
			fmt.Printf("\nRINGLOOP_BACKEND is set, so programs on auto ask for %q.\n", chosen)
		}
		return nil
	}
}

func readEnvironment() environment {
	status, _ := os.ReadFile("/proc/self/status")
	disabled, _ := os.ReadFile("/proc/sys/kernel/io_uring_disabled")
	return environment{
		seccomp:  strings.Contains(string(status), "\nSeccomp:\t2"),
		disabled: strings.TrimSpace(string(disabled)),
		memlock:  limit(unix.RLIMIT_MEMLOCK, 1<<10, " KiB"),
		files:    limit(unix.RLIMIT_NOFILE, 1, ""),
	}
}

func limit(resource int, unit uint64, suffix string) string {
	var l unix.Rlimit
	_ = unix.Getrlimit(resource, &l) // Fails only for an unknown resource.
	if l.Cur == unix.RLIM_INFINITY {
		return "unlimited"
	}
	return fmt.Sprint(l.Cur/unit, suffix)
}

func (s environment) String() string {
	return render.Columns([]string{
		"seccomp filter\t" + map[bool]string{true: "yes", false: "no"}[s.seccomp],
		"kernel.io_uring_disabled\t" + cmp.Or(s.disabled, "absent"),
		"locked memory (ulimit -l)\t" + s.memlock,
		"open files (ulimit -n)\t" + s.files,
	})
}

// advice says what to change, given why a ring could not be built.
func (s environment) advice(why error) string {
	const (
		allowCalls = "Allow io_uring_setup, io_uring_enter and io_uring_register in the container's seccomp profile " +
			"(docker run --security-opt seccomp=FILE) or in the service's SystemCallFilter."
		upgrade = "ringloop needs Linux 6.1 or later, built with CONFIG_IO_URING."
	)
	var errno unix.Errno
	errors.As(why, &errno)
	switch {
	case errno == unix.EPERM && s.disabled == "2":
		return "A sysctl turns io_uring off for everyone. As root, run: sysctl kernel.io_uring_disabled=0"
	case errno == unix.EPERM && s.disabled == "1":
		return "A sysctl keeps io_uring for one group. Join the group in kernel.io_uring_group, or as root run: sysctl kernel.io_uring_disabled=0"
	case errno == unix.EPERM && s.seccomp:
		return "A seccomp filter refuses io_uring, as the default ones of Docker and containerd do. " + allowCalls
	case errno == unix.ENOSYS && s.seccomp:
		return "Either a seccomp filter hides io_uring or the kernel lacks it. " + allowCalls + " " + upgrade
	case errno == unix.EPERM, errno == unix.EACCES:
		return "A security module such as SELinux or AppArmor probably refuses io_uring. Look for the denial in the audit log, and allow it in the policy."
	case errno == unix.ENOMEM:
		return "The kernel would not give memory for a ring. Some kernels count the rings of all a user's processes as locked memory, " +
			"and the limit is " + s.memlock + ". Raise it: ulimit -l, LimitMEMLOCK in systemd, or docker run --ulimit memlock=-1"
	case errno == unix.EMFILE, errno == unix.ENFILE:
		return "No file descriptor was free. Raise the limit: ulimit -n, or sysctl fs.file-max for the whole system."
	}
	return "The kernel lacks io_uring, or a part of it that ringloop uses. " + upgrade
}
