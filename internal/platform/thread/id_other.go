//go:build !linux && !windows

package thread

func id() int64 { return goroutineID() }
