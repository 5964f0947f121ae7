//go:build !linux && !darwin && !windows

package selector

// Nothing that imports this package is then compiled, so one line appears in place of pages.
const _ = ringloop_requires_Linux_macOS_or_Windows
