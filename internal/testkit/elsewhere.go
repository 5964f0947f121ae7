package testkit

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"testing"
)

// notElsewhere has the tests of the portable back end that some systems cannot pass.
var notElsewhere = []struct {
	systems      []string
	why, pattern string
}{
	{both, "ReusePort does not spread the load", `ReusePortSpreads`},
	{both, "a connection that is reset in the backlog is never accepted", `AfterAResetInTheBacklog`},
	{both, "a datagram for port 0 has another error", `ErrorsOfOnePeer`},
	{both, "its backlog is shorter", `FullBacklogIsTaken|FullQueueHoldsUpAccepting`},

	{macOS, "it has only 127.0.0.1", `WildcardLearns|RunKeepsBoth|AddressAskedOnAWildcard|AdoptedSocketAnswers`},
	{macOS, "a datagram holds 9,216 bytes", `DatagramsOfEverySize|DatagramsKeepTheirBounds`},

	{windows, "a reset drops unread input, and then fails every call",
		`ResetEndsAWaitingSend|PollForFailureSleeps|ResetThatComesWithTheData|EOFThatCameBeforeAFailedWrite`},
	{windows, "it does not count unacknowledged bytes", `UnacknowledgedFollowsThePeer`},
	{windows, "each send allocates", `BroadcastTakesLittleMore`},
	{windows, "package net turns ICMP errors off", `PortUnreachableReaches`},
	{windows, "its errors have other names", `RaceLooksAsItDoesUnderNetDialer|ReadFromAnUnreadableFile`},

	// Package net alone fails in these ways under Wine 8.
	{wine, "package net cannot duplicate a socket",
		`Adopt|MovingUnderFull|MoveAServerOver|BehindNetHTTP|ServerTalkOverTLS|MiddlewaresFields|EndlessOutputDoesNotKeep`},
	{wine, "it ignores a datagram's source address", `WildcardLearns|RunKeepsBoth|AddressAskedOnAWildcard`},
	{wine, "two sockets cannot listen on one port", `/ReusePort/|/both/`},
	{wine, "a reset that follows data reads as an end of stream",
		`AbortDropsOutput|DrainTimeoutResets|CancellationEndAPreface|ResetsAPeerThatLacks|FileIsSentInItsPlace`},
}

var macOS, windows, both, wine = []string{"darwin"}, []string{"windows"}, []string{"darwin", "windows"}, []string{"wine"}

func skipIfNotForThisSystem(t testing.TB) {
	t.Helper()
	for _, row := range notElsewhere {
		applies := slices.Contains(row.systems, runtime.GOOS) || underWine && slices.Contains(row.systems, "wine")
		if applies && regexp.MustCompile(row.pattern).MatchString(t.Name()) {
			t.Skip("not on this system: " + row.why)
		}
	}
}

// ResetMayReadAsEOF reports whether package net can miss a reset, as it does at times under Wine.
func ResetMayReadAsEOF() bool { return underWine }

// winsockErrors has Linux's errno for those that package net gives a test on Windows.
var winsockErrors = map[syscall.Errno]syscall.Errno{
	10048: syscall.EADDRINUSE,
	10053: syscall.ECONNRESET,
	10054: syscall.ECONNRESET,
	10058: syscall.EPIPE,
}

// AsOnLinux makes an error of package net match Linux's errno too, as ringloop's own errors do.
func AsOnLinux(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && winsockErrors[errno] != 0 {
		return fmt.Errorf("%w: %w", winsockErrors[errno], err)
	}
	return err
}
