//go:build linux && (amd64 || arm64)

package epoll_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
)

// C37
func TestFloodOnManySocketsIsSpreadOverBatches(t *testing.T) {
	const sockets, each = 64, 64 << 10
	s := newBench(t)
	for slot := range selector.Slot(sockets) {
		near, far := s.pair()
		s.write(far, each)
		require.NoError(t, s.Attach(slot, near, selector.Unix))
		s.Receive(slot)
	}

	for left := sockets * each; left > 0; {
		events, err := s.Select(0)
		require.NoError(t, err)
		require.Positive(t, events, "with %d bytes unread", left)
		received := 0
		for c := s.Next(); c != nil; c = s.Next() {
			received += len(c.Data)
		}
		require.LessOrEqual(t, received, 1<<20+256<<10)
		left -= received
	}
}
