//go:build linux

package main

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadCommandLineNamesTheFault(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"-nope":                             "not defined: -nope",
		"sevre":                             `"sevre"`,
		"-a kqueue":                         `"kqueue" for flag -a: want one of [io_uring epoll portable]`,
		"-conns 8,0":                        "-conns: want a whole number",
		"-size 1x":                          "-size: want a positive size",
		"-size 16MiB -pipeline 2":           "more than 16 MiB in flight",
		"-workload idle":                    "want one of [echo churn tasks http ws tls relay udp broadcast file]",
		"-workload file -size 64":           "multiples of 4KiB",
		"-workload file -size 1GiB":         "more than -file-size",
		"-workload file -pipeline 99999":    "-pipeline must be at most",
		"-workload file -conns 4":           "has no connections",
		"-workload file -server true":       "needs the built-in server",
		"-dir .":                            "-dir needs -workload file",
		"-rounds 5":                         "-rounds must be from 6",
		"-duration 0s":                      "-duration must be positive",
		"-json -benchstat":                  "cannot be combined",
		"-load true -conns 4":               "-conns shapes the built-in load",
		"-load true -load-count x":          "want one group",
		"-server true -workload tasks":      "needs the built-in server",
		"load -rate NaN":                    "-rate must be from 0",
		"load -addr 7000":                   "missing port",
		"serve -addr 7000":                  "missing port",
		"serve -addr 127.0.0.1:0 -loops -1": "Loops is -1",
		"-json ab":                          "the command comes before its flags",
		"serve -backend kqueue":             "kqueue",
		"serve -buffer-budget 64x":          "-buffer-budget: want a size",
		"serve -buffer-budget -1":           "-buffer-budget: want a size",
		"serve -udp -proxy-protocol":        "cannot be combined",
		"serve -tls-cert c":                 "go together",
		"serve -udp -tls-cert c -tls-key k": "cannot be combined",
	} {
		in := run(t, 2, line)
		assert.Contains(t, in.stderr.String(), want)
		assert.Empty(t, in.stdout.String(), line)
	}
}

func TestLoadNamesAServerThatIsNotThere(t *testing.T) {
	t.Parallel()
	addr := reservedAddr(t)
	assert.Regexp(t, addr+".*connection refused", run(t, 1, "load -addr "+addr).stderr.String())
}

func TestHelpListsCommandsAndFlags(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, "(?s)ringbench doctor.*-conns", run(t, 0, "-h").stdout.String())
	assert.Regexp(t, "(?s)ringbench load.*-rate", run(t, 0, "help load").stdout.String())
}

func TestDoctorListsTheFeatures(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	assert.Regexp(t, "(?s)io_uring works here.*multishot receive", run(t, 0, "doctor").stdout.String())
}

func TestDoctorAdvisesByCause(t *testing.T) {
	for _, c := range []struct {
		errno syscall.Errno
		found environment
		want  string
	}{
		{syscall.EPERM, environment{disabled: "2", seccomp: true}, "sysctl kernel.io_uring_disabled=0"},
		{syscall.EPERM, environment{disabled: "1"}, "kernel.io_uring_group"},
		{syscall.EPERM, environment{disabled: "0", seccomp: true}, "seccomp profile"},
		{syscall.ENOSYS, environment{seccomp: true}, "seccomp profile"},
		{syscall.EACCES, environment{}, "SELinux"},
		{syscall.ENOMEM, environment{memlock: "64 KiB"}, "the limit is 64 KiB"},
		{syscall.EMFILE, environment{}, "ulimit -n"},
		{syscall.ENOSYS, environment{}, "Linux 6.1"},
		{syscall.EINVAL, environment{seccomp: true}, "Linux 6.1"},
	} {
		assert.Contains(t, c.found.advice(fmt.Errorf("io_uring_setup: %w", c.errno)), c.want)
	}
}
