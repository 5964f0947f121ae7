package testkit

import (
	"os"
	"runtime"
	"testing"
)

// OnLinux says whether the tests were built for Linux.
const OnLinux = runtime.GOOS == "linux"

// NeedsLinux skips the rest of a test on any other system, and says what that lacks.
func NeedsLinux(t testing.TB, what string) {
	t.Helper()
	if !OnLinux {
		t.Skip("needs Linux for " + what)
	}
}

// NotOn skips the rest of a test on one system, named as in GOOS.
func NotOn(t testing.TB, system, why string) {
	t.Helper()
	if runtime.GOOS == system {
		t.Skipf("not on %s: %s", system, why)
	}
}

// NeedsLoopbackRange skips a test that uses 127.0.0.2 and beyond, where those are not set up.
func NeedsLoopbackRange(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "windows" {
		NeedsLinux(t, "loopback addresses besides 127.0.0.1")
	}
}

// underWine is set by scripts/test-on-wine.
var underWine = os.Getenv("RINGLOOP_TEST_WINE") != ""

// NotUnderWine skips the rest of a test under Wine.
func NotUnderWine(t testing.TB, why string) {
	t.Helper()
	if underWine {
		t.Skip("not under Wine: " + why)
	}
}
