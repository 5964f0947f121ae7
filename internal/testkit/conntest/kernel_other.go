//go:build !linux

package conntest

import (
	"testing"

	"github.com/ringloop/ringloop/internal/testkit"
)

func tuningOf(t testing.TB, _ Ends) Tuning {
	testkit.NeedsLinux(t, "finding a connection's socket")
	return Tuning{}
}

func unacknowledged(t testing.TB, _ uintptr) int {
	testkit.NeedsLinux(t, "counting unacknowledged bytes")
	return 0
}
