//go:build !linux

package disk

import (
	"io/fs"

	"github.com/ringloop/ringloop/internal/selector"
)

func describe(file *selector.File, mode fs.FileMode) {
	file.Storage = mode == fs.ModeDevice || mode.IsRegular()
}

func fdatasync(file int) error { return fsync(file) }
