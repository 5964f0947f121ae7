// Package testkit holds what the project's tests share: leak checks, bounded
// waits, and the rule for skipping.
package testkit

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// WaitLimit bounds each wait in a test. Only a hang should ever reach it.
const WaitLimit = 30 * time.Second

// Renew gives a socket's next wait all of WaitLimit, however old the socket is. If
// that fails, so does the read or write that follows.
func Renew(setDeadline func(time.Time) error) { _ = setDeadline(time.Now().Add(WaitLimit)) }

// Unavailable skips a test that this machine cannot run. In CI it fails instead,
// so that a green run means everything ran.
func Unavailable(t testing.TB, why error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may not skip: %v", why)
	}
	t.Skip(why)
}

// Receive returns the next value from ch, or fails the test if none comes.
func Receive[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	limit := time.NewTimer(WaitLimit)
	defer limit.Stop()
	select {
	case v := <-ch:
		return v
	case <-limit.C:
		t.Fatal("timed out waiting on a channel")
		panic("unreachable")
	}
}

// Eventually waits for a state that raises no event, such as a counter's value.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(WaitLimit); !holds(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// CheckLeaks fails the test if it ends with goroutines or, on Linux, descriptors that it
// did not start with. Call it first, and not in a parallel test.
func CheckLeaks(t testing.TB) {
	t.Helper()
	if OnLinux {
		checkDescriptors(t)
	}
	goroutines := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		if err := goleak.Find(goroutines); err != nil {
			t.Error(err)
		}
	})
}

func checkDescriptors(t testing.TB) {
	before := Descriptors(t)
	t.Cleanup(func() {
		for fd, target := range Descriptors(t) {
			if before[fd] != target {
				t.Errorf("leaked descriptor %s (%s)", fd, target)
			}
		}
	})
}

// Descriptors maps the process's open descriptors to what they refer to.
func Descriptors(t testing.TB) map[string]string {
	t.Helper()
	NeedsLinux(t, "listing descriptors")
	time.AfterFunc(time.Hour, nil).Stop() // Makes the runtime open its own poller now.
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	open := make(map[string]string, len(entries))
	for _, e := range entries {
		target, err := os.Readlink("/proc/self/fd/" + e.Name())
		if err == nil && !strings.HasPrefix(target, "/proc/") && !strings.HasPrefix(target, "/sys/") {
			open[e.Name()] = target
		}
	}
	return open
}
