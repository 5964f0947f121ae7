package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/ringloop/ringloop/internal/platform/osfile"
	"github.com/ringloop/ringloop/reactor"
)

// logFile is the disk of a real log.
type logFile struct {
	*reactor.File
	file *os.File
}

// openLog replays the file at path into an empty store, which from then on logs to it
// by way of loop. It blocks. If the file is in use or damaged, it is left unchanged.
func openLog(path string, s *store, loop *reactor.Loop) (*appendLog, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s.now = wallClock
	f := logFile{file: file}
	end, err := f.load(s)
	if err == nil {
		f.File, err = loop.File(file)
	}
	if err != nil {
		f.release()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.log = &appendLog{store: s, disk: f, loop: loop, synced: end}
	return s.log, nil
}

// load fills the store, and returns where the next record goes.
func (f logFile) load(s *store) (end position, err error) {
	size, err := f.claim()
	if err != nil {
		return 0, err
	}
	data, end, err := replay(f.file, size)
	if err != nil {
		return 0, err
	}
	if torn := size - int64(end); torn > 0 {
		slog.Warn("dropping a torn last record", "file", f.file.Name(), "offset", end, "bytes", torn)
	}
	// Even a whole file needs the sync: a kv that was killed may have written and not synced.
	if err := errors.Join(f.cut(end), f.syncName()); err != nil {
		return 0, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for key, state := range data {
		s.restore(key, state)
	}
	slog.Info("replayed the log", "file", f.file.Name(), "bytes", end, "keys", len(s.entries))
	return end, nil
}

// claim locks the file for as long as it is open, and returns its size.
func (f logFile) claim() (size int64, err error) {
	err = osfile.Lock(f.file)
	if errors.Is(err, osfile.ErrLocked) {
		return 0, errors.New("another process is using this log")
	} else if err != nil {
		return 0, err
	}
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, errors.New("the log must be a regular file")
	}
	return info.Size(), nil
}

// syncName makes the file's name durable, which a sync of the file does not.
func (f logFile) syncName() error {
	path, err := filepath.EvalSymlinks(f.file.Name())
	if err != nil {
		return err
	}
	return osfile.SyncDir(filepath.Dir(path))
}

func (f logFile) cut(size position) error {
	if err := f.file.Truncate(int64(size)); err != nil {
		return err
	}
	return f.file.Sync()
}

// release ignores errors, since all that matters has been synced.
func (f logFile) release() { _ = f.file.Close() }
