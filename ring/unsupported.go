//go:build !linux || !(amd64 || arm64)

package ring

import (
	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

var errUnsupported = system.Unsupported("io_uring")

// New is for package reactor. On this system it fails.
func New(Options, int) (selector.Selector, error) { return nil, errUnsupported }

func features() ([]string, error) { return nil, errUnsupported }
