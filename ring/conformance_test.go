//go:build linux && (amd64 || arm64)

package ring_test

import (
	"testing"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/conformance"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/ring"
)

func TestConformance(t *testing.T) {
	if err := ring.Probe(); err != nil {
		testkit.Unavailable(t, err)
	}
	// A hundred busy connections exhaust whichever part is small.
	for name, opts := range map[string]ring.Options{
		"Defaults":       {},
		"FewBuffers":     {Buffers: 2, BufferSize: 512, BulkBuffers: 1, BulkBufferSize: 8 << 10},
		"FewSubmissions": {SubmissionQueue: 1, CompletionQueue: 1024},
		"FewCompletions": {SubmissionQueue: 2, CompletionQueue: 2},
	} {
		t.Run(name, func(t *testing.T) {
			conformance.RunOnLinux(t, func(wakeFD int) (selector.Selector, error) { return ring.New(opts, wakeFD) })
		})
	}
}
