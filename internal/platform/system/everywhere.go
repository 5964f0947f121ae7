// Package system is the Linux implementation of [selector.System], which io_uring and epoll share.
//
// Its raw system calls are written for amd64 and arm64. On any other system, New fails.
package system

import (
	"errors"
	"fmt"
	"runtime"
	"time"
)

// OnLinux is true on every architecture, even one where New fails.
const OnLinux = runtime.GOOS == "linux"

// Unsupported returns the error of a back end that is not built for this system.
func Unsupported(backend string) error {
	return fmt.Errorf("%s needs Linux on amd64 or arm64, and this is %s/%s: %w", backend, runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)
}

var start = time.Now()

// Now returns the monotonic time since the process started.
func Now() time.Duration { return time.Since(start) }
