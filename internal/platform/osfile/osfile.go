// Package osfile has two calls that the kv example's log needs and package os lacks.
// It uses nothing of ringloop's, so it can be copied along with the example.
package osfile

import (
	"errors"
	"os"
)

// ErrLocked means that Lock found the file taken.
var ErrLocked = errors.New("the file is locked")

// Lock takes f until it is closed or the process ends. It does not wait, and hinders only other calls of Lock.
func Lock(f *os.File) error { return lock(f.Fd()) }

// SyncDir makes durable the name of a file in dir that has itself been synced.
func SyncDir(dir string) error { return syncDir(dir) }
