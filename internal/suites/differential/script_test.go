//go:build linux

package differential

import (
	"fmt"
	"math/rand/v2"
)

type action string

const (
	peerSends      action = "peer sends"
	peerReads      action = "peer reads"
	peerSips       action = "peer reads slowly"
	peerHalfCloses action = "peer half-closes"
	peerCloses     action = "peer closes"
	peerResets     action = "peer resets"

	writes     action = "program writes"
	halfCloses action = "program half-closes"
	closes     action = "program closes"
	pauses     action = "program pauses"
	resumes    action = "program resumes"
	catchesUp  action = "program catches up" // It takes all that the peer has sent.
	stalls     action = "loop stalls"
	recovers   action = "loop recovers"
)

type step struct {
	action
	bytes int
}

func (s step) String() string { return fmt.Sprintf("\n%s %d", s.action, s.bytes) }

// inFlight is how much input fits a socket that nobody reads. It is more than a pause
// holds, and more than netconn reads ahead.
const inFlight = 150 << 10

// script is a schedule whose outcome on net does not depend on timing. A peer that stops
// reading needs no step: it reads only when told to.
type script struct {
	network      string
	dialled      bool
	secure       bool
	backpressure bool // A handler stops reading while it is unwritable (C9).
	steps        []step

	// The state after the steps.
	sent, taken, written, read int
	paused, stalled            bool
	peerEnded, peerGone        bool
	ended, closed              bool
	goneInPause                bool
	endedBeforeClose           bool // The peer had.
}

func generate(seed uint64) *script {
	r := rand.New(rand.NewPCG(seed, 0))
	s := &script{network: "tcp", dialled: r.IntN(2) == 0, backpressure: r.IntN(2) == 0}
	switch r.IntN(4) {
	case 0:
		s.network = "unix"
	case 1:
		s.secure = true
	}
	menu := []action{
		peerSends, peerSends, peerSends, peerSends, peerReads, peerSips, peerHalfCloses, peerCloses, peerResets,
		writes, writes, writes, halfCloses, closes, pauses, pauses, resumes, catchesUp, stalls, stalls, recovers,
	}
	size := func(most int) int { return []int{1 + r.IntN(min(most, 100)), 1 + r.IntN(most), most}[r.IntN(3)] }
	for range 5 + r.IntN(30) {
		s.try(menu[r.IntN(len(menu))], size)
	}
	s.try(recovers, nil)
	s.try(resumes, nil)
	s.try(peerHalfCloses, nil)
	return s
}

// try adds a step, if it can come next.
func (s *script) try(a action, size func(most int) int) {
	next, unread := step{action: a}, s.written-s.read
	peerSpeaks := !s.peerGone && !s.peerEnded && !s.closed // Input for a closed socket is a listed difference.
	switch {
	case a == peerSends && peerSpeaks && s.sent-s.taken < inFlight:
		next.bytes = size(inFlight - (s.sent - s.taken))
		s.sent += next.bytes
	case (a == peerReads || a == peerSips) && !s.peerGone && !s.stalled && unread > 0:
		next.bytes = size(unread)
		s.read += next.bytes
	case a == peerHalfCloses && peerSpeaks:
		s.peerEnded = true
	case a == peerCloses && !s.peerGone && unread == 0:
		s.peerGone, s.peerEnded = true, true
	// A Unix socket resets only if output has arrived unread, and that overtakes an EOF.
	case a == peerResets && !s.peerGone && (s.network == "tcp" || unread > 0 && !s.stalled && !s.peerEnded):
		s.peerGone = true

	case a == writes && !s.ended:
		next.bytes = size(600 << 10)
		s.written += next.bytes
	case a == halfCloses && !s.ended:
		s.ended = true
	case a == closes && !s.closed && !s.peerGone && !s.stalled && s.canCatchUp():
		s.try(catchesUp, nil)
		s.ended, s.closed, s.endedBeforeClose = true, true, s.peerEnded
	case a == pauses && !s.paused, a == resumes && s.paused:
		s.paused = !s.paused
	case a == catchesUp && !s.closed && s.canCatchUp():
		s.taken = s.sent
	case a == stalls && !s.stalled, a == recovers && s.stalled:
		s.stalled = !s.stalled
	default:
		return
	}
	s.goneInPause = s.goneInPause || s.paused && s.peerGone
	s.steps = append(s.steps, next)
}

func (s *script) canCatchUp() bool {
	return !s.paused && !s.stalled && (!s.backpressure || s.written == s.read)
}
