//go:build !linux || !(amd64 || arm64)

package epoll

import (
	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// New is for package reactor. On this system it fails.
func New(Options, int) (selector.Selector, error) { return nil, system.Unsupported("epoll") }
