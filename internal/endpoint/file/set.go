// Package file reads, writes and syncs users' files, with results on the loop. It
// completes short transfers, orders syncs after writes, and words errors as package os does.
//
// Everything here belongs to the loop's goroutine, unless it says otherwise.
package file

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// Package reactor exports and documents these.
var (
	ErrLimit = errors.New("ringloop: too many file operations in flight")
	ErrLost  = errors.New("ringloop: file operation lost with a failed selector")
)

// Set is the files of one loop.
type Set struct {
	Pending   int    // Operations whose callbacks have yet to run. At the limit, more are refused.
	Completed uint64 // Operations whose callbacks have run.

	table    *registry.Table
	core     *executor.Core
	limit    int
	spare    []*operation       // At most limit.
	answered selector.FileQueue // Their callbacks are due.
	ended    bool               // Written under mu.

	mu   sync.Mutex
	open map[*File]struct{}
}

// NewSet returns a set that allows limit operations at a time.
func NewSet(table *registry.Table, core *executor.Core, limit int) *Set {
	return &Set{table: table, core: core, limit: limit, open: make(map[*File]struct{})}
}

// Open adds f to the set. Once the File is closed and lets go of f, it calls released
// on the loop. Any goroutine may call Open.
func (s *Set) Open(f *os.File, released func()) (*File, error) {
	file, err := s.newFile(f, released)
	if err != nil {
		return nil, &fs.PathError{Op: "use", Path: f.Name(), Err: err}
	}
	return file, nil
}

func (s *Set) newFile(f *os.File, released func()) (*File, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, err
	}
	held, err := s.table.System.OpenFile(f)
	if err != nil {
		return nil, err
	}
	file := &File{set: s, held: held, raw: raw, name: f.Name(), released: released}
	_, file.appendErr = f.WriteAt(nil, 0) // It makes no system call.

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		held.Release()
		return nil, executor.ErrShutdown
	}
	s.open[file] = struct{}{}
	return file, nil
}

func (s *Set) forget(f *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, f)
}

// Close refuses new operations and closes every file. Closing the table then sees out the
// operations in flight. If a callback cuts either short with runtime.Goexit, call both again.
func (s *Set) Close() {
	s.mu.Lock()
	s.ended = true
	files := slices.Collect(maps.Keys(s.open))
	s.mu.Unlock()
	for _, f := range files {
		f.Close()
	}
	s.deliver()
}

// deliver runs the callbacks that are due.
func (s *Set) deliver() {
	for op := s.answered.Pop(); op != nil; op = s.answered.Pop() {
		s.core.Do(op.Owner.(*operation))
	}
}
