package testkit

import (
	"slices"
	"strings"
	"testing"
)

// notForPortable lists, by reason, every test and conformance scenario that the portable back end skips.
var notForPortable = map[string][]string{
	"it has no Watch": {
		"DuplicateOutlivesTheOriginalAndIsReadyAsItWouldBe",
		"TestCallsGoOnWhileReadyAndAcrossRebuilds",
		"TestHangUpIsReportedOnPipesAndSockets",
		"TestPanicStopsTheWatch",
		"TestReadinessUsedUpInTheSameTurnIsNotReported",
		"TestSetEventsChangesAndPausesAWatch",
		"TestWatchAPipe",
		"TestWatchOutlivesTheCallersDescriptorUntilStop",
		"TestWatchServesThroughShutdownWithoutProlongingIt",
		"TestWhatCannotBeWatchedIsRefused",
	},
	"its relays copy, and have no pipe": {
		"BytesForADeadPeerNeverReachTheNext",
		"PipeNeedsDescriptors",
		"SpliceKeepsOrderAndHandsBackWhatDoesNotFit",
		"SpliceLeavesTheEndOfTheStreamToReceive",
		"SpliceTakesTheErrorOfAReset",
	},
	"only its dialled UDP sockets hear of ICMP errors": {
		"ICMPErrorFailsOneReceiveAndIsQueued",
		"ICMPErrorFailsOneSendToAnotherPeer",
		"TakingTheLastErrorClearsThePendingOne",
	},
	"it neither sends runs of datagrams nor asks for them": {
		"RefusedRunSendsNothing",
		"TestBurstsLeaveAsRunsWithinTheKernelsLimits",
		"TestOwnSocketsReceiveRunsUnlessControlSaysOtherwise",
	},
	"it allocates for each wait": {
		"TestEchoAllocatesNothing",
		"TestEchoedMessageAllocatesNothing",
		"TestMessageThroughALayerAndAKeyAllocatesNothing",
		"TestRequestOnTheLoopAllocatesNothing",
	},
}

// SkipIfNotForPortable is for a test that is about to use the portable back end.
func SkipIfNotForPortable(t testing.TB) {
	t.Helper()
	skipIfNotForThisSystem(t)
	for why, names := range notForPortable {
		for part := range strings.SplitSeq(t.Name(), "/") {
			if slices.Contains(names, part) {
				t.Skip("not on the portable back end: " + why) //nolint:forbidigo // The list above is the whole of these.
			}
		}
	}
}
