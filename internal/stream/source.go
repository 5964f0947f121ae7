package stream

import (
	"os"

	"github.com/ringloop/ringloop/internal/system"
)

// source is a file that regions are queued from. A loop holds each file once,
// however many of its connections are sending it.
type source struct {
	file    *os.File
	fd      int
	regions int
	release func()
}

// holdSource keeps f readable until the matching releaseSource.
func (s *Shared) holdSource(f *os.File) (*source, error) {
	src := s.sources[f]
	if src == nil {
		fd, release, err := system.Hold(f)
		if err != nil {
			return nil, err
		}
		src = &source{file: f, fd: fd, release: release}
		s.sources[f] = src
	}
	src.regions++
	return src, nil
}

func (s *Shared) releaseSource(src *source) {
	if src.regions--; src.regions == 0 {
		delete(s.sources, src.file)
		src.release()
		s.core.Woke()
	}
}
