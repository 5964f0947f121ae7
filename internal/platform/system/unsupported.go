//go:build !linux || !(amd64 || arm64)

package system

import "github.com/ringloop/ringloop/internal/selector"

// System lets callers compile. New never returns one.
type System struct{ selector.System }

// New fails.
func New() (*System, error) { return nil, Unsupported("a loop on io_uring or epoll") }

// WakeFD returns no descriptor.
func (*System) WakeFD() int { return -1 }
