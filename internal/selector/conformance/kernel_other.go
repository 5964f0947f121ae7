//go:build !linux

package conformance

import "github.com/ringloop/ringloop/internal/testkit"

// CheckFlags is for [Machine]. Only Linux's flags are known.
func (Process) CheckFlags(int) {}

// WithoutDescriptors is for [Machine].
func (p Process) WithoutDescriptors(func()) { testkit.NeedsLinux(p.T, "a limit on descriptors") }
