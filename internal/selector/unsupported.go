//go:build !unix && !windows

package selector

// Nothing that imports this package is then compiled, so one line appears in place of pages.
const _ = ringloop_requires_Unix_or_Windows
