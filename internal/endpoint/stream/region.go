package stream

import (
	"os"

	"github.com/ringloop/ringloop/internal/selector"
)

// Holding a file costs the loop several thread switches, so a small region is copied
// instead, if it is cached and the loop's copies are within their bound.
const (
	smallRegion = 64 << 10
	maxCopied   = 4 << 20
)

// region is the unsent part of a SendFile. Its bytes are in file, or else in copied.
type region struct {
	file         *heldFile
	copied       []byte
	at           int64 // Its position in the output stream.
	offset, left int64 // In whichever has the bytes.
	gate         Gate  // Nil unless it came from OfferFile.
	cacheState
}

// heldFile is a file that stays open for its regions, whatever its owner does.
type heldFile struct {
	*os.File
	fd      int
	users   int // Regions and preloads.
	release func()
}

// sources has the bytes of a loop's regions. It holds each file once, however many
// connections are sending it.
type sources struct {
	held   map[*os.File]*heldFile
	copied int64
}

// open returns a region that no longer depends on the caller keeping f open.
func (s *sources) open(system selector.Files, f *os.File, offset, n int64) (*region, error) {
	file := s.held[f]
	if file == nil {
		if p := s.tryCopy(system, f, offset, n); p != nil {
			return &region{copied: p, left: n}, nil
		}
		fd, release, err := system.HoldFile(f)
		if err != nil {
			return nil, err
		}
		file = &heldFile{File: f, fd: fd, release: release}
		if s.held == nil {
			s.held = map[*os.File]*heldFile{}
		}
		s.held[f] = file
	}
	file.users++
	return &region{file: file, offset: offset, left: n}, nil
}

// tryCopy leaves a file that it cannot read to fail in its turn, behind earlier output.
func (s *sources) tryCopy(system selector.Files, f *os.File, offset, n int64) []byte {
	if n > smallRegion || s.copied+n > maxCopied {
		return nil
	}
	p := make([]byte, n)
	if !system.ReadCached(f, p, offset) {
		return nil
	}
	s.copied += n
	return p
}

// close gives back r's copy, or its reference to the file.
func (s *sources) close(r *region) {
	if r.file == nil {
		s.copied -= int64(len(r.copied))
		return
	}
	s.letGo(r.file)
}

func (s *sources) letGo(file *heldFile) {
	file.users--
	if file.users == 0 {
		delete(s.held, file.File)
		file.release()
	}
}

// send is [selector.Files.SendFile] for the next piece of r.
func (r *region) send(to selector.System, fd int) (int, error) {
	if r.gate != nil {
		return r.gate(func() (int, error) { return r.sendPiece(to, fd) })
	}
	return r.sendPiece(to, fd)
}

func (r *region) sendPiece(to selector.System, fd int) (int, error) {
	if r.file == nil {
		return to.Write(fd, [][]byte{r.copied[r.offset:]})
	}
	return to.SendFile(fd, r.file.fd, r.offset, int(min(r.left, maxSend)))
}

// read fills p with the next bytes of r, and returns zero if the file has ended.
func (r *region) read(system selector.Files, p []byte) (int, error) {
	if r.file == nil {
		return copy(p, r.copied[r.offset:]), nil
	}
	return system.ReadFile(r.file.fd, p[:min(r.left, int64(len(p)))], r.offset)
}
