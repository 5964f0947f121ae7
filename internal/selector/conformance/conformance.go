// Package conformance is the test suite for the contract in package selector.
// Every implementation of the seam runs it.
//
// A scenario plays both ends of its connections on one thread. The far end is a
// plain descriptor that no selector knows of.
package conformance

import (
	"runtime"
	"testing"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

// Machine is an implementation of the seam, with the few calls beyond it that
// the scenarios need.
type Machine interface {
	selector.System
	NewSelector() (selector.Selector, error)
	// Listener opens a listening socket of the kind.
	Listener(kind selector.Kind) (fd int, addr selector.Address)
	// Read is read(2) on a descriptor.
	Read(fd int, p []byte) (int, error)
	// CheckFlags fails the test unless fd is non-blocking and close-on-exec.
	CheckFlags(fd int)
	// WithoutDescriptors runs fn with no descriptor to be had.
	WithoutDescriptors(fn func())
}

// Process is the part of a [Machine] that acts on the test's own process.
type Process struct{ T *testing.T }

// Run runs each scenario on a new machine: those of streams on both TCP and Unix sockets.
func Run(t *testing.T, boot func(*testing.T) Machine) {
	run := func(network string, kind selector.Kind, scenarios map[string]func(*rig)) {
		for name, scenario := range scenarios {
			t.Run(network+"/"+name, func(t *testing.T) {
				testkit.CheckLeaks(t)
				runtime.LockOSThread()
				t.Cleanup(runtime.UnlockOSThread)
				r := newRig(t, boot(t), kind)
				defer r.tearDown()
				scenario(r)
			})
		}
	}
	for network, kind := range map[string]selector.Kind{"tcp": selector.TCP, "unix": selector.Unix} {
		for _, scenarios := range []map[string]func(*rig){receiving, sending, accepting, polling, asStreams(polling), selecting, calling, splicing} {
			run(network, kind, scenarios)
		}
	}
	run("tcp", selector.TCP, listening)
	run("udp", selector.TCP, datagrams)
	run("file", selector.TCP, filing)
}
