package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

// file is an open file, and the operations in flight on it.
type file struct {
	*selector.File
	r        *rig
	os       *os.File
	offering bool // The selector is offered each operation before the workers get it.
	inFlight map[*selector.FileOp]bool
}

// onBothRoutes runs scenario on a file with the contents, with and without the selector.
func (r *rig) onBothRoutes(contents []byte, flags int, scenario func(*file)) {
	for _, offering := range []bool{true, false} {
		path := filepath.Join(r.t.TempDir(), "file")
		r.NoError(os.WriteFile(path, contents, 0o600))
		opened, err := os.OpenFile(path, flags, 0) //nolint:gosec // The test's own.
		r.NoError(err)
		f := r.openFile(opened)
		f.offering = offering
		scenario(f)
		f.release()
	}
}

func (r *rig) openFile(opened *os.File) *file {
	held, err := r.OpenFile(opened)
	r.NoError(err)
	return &file{File: held, r: r, os: opened, offering: true, inFlight: make(map[*selector.FileOp]bool)}
}

func (f *file) release() {
	f.do(selector.FileRelease, nil, 0)
	_ = f.os.Close() // The scenario may have closed it.
}

func (f *file) start(call selector.FileCall, p []byte, offset int64) *selector.FileOp {
	op := &selector.FileOp{File: f.File, Call: call, Bytes: p, Offset: offset}
	f.inFlight[op] = true
	if !f.offering || !f.r.sel.OfferFile(op) {
		f.r.StartFile(op)
	}
	return op
}

// collect takes the results that are there, and reports whether those were the last.
func (f *file) collect() bool {
	for op := f.r.sel.NextFile(); op != nil; op = f.r.sel.NextFile() {
		if op.Errno == syscall.EAGAIN {
			f.r.StartFile(op)
		} else {
			f.finished(op)
		}
	}
	for op := f.r.NextFile(); op != nil; op = f.r.NextFile() {
		f.finished(op)
	}
	return len(f.inFlight) == 0
}

func (f *file) finished(op *selector.FileOp) {
	f.r.True(f.inFlight[op], "result of an operation that is not in flight")
	f.r.True(op.N <= len(op.Bytes) && (op.Errno == 0 || op.N == 0), "%d bytes of %d, errno %d", op.N, len(op.Bytes), op.Errno)
	delete(f.inFlight, op)
}

func (f *file) do(call selector.FileCall, p []byte, offset int64) *selector.FileOp {
	op := f.start(call, p, offset)
	f.r.await("the file operation has ended", f.collect)
	return op
}

// transfer repeats a read or a write until all of p is moved.
func (f *file) transfer(call selector.FileCall, p []byte, offset int64) {
	for len(p) > 0 {
		op := f.do(call, p, offset)
		f.r.Positive(op.N, "errno %d", op.Errno)
		p, offset = p[op.N:], offset+int64(op.N)
	}
}

var filing = map[string]func(*rig){
	"WhatIsWrittenIsReadBackUpToTheEnd": func(r *rig) {
		r.onBothRoutes(nil, os.O_RDWR, func(f *file) {
			for _, size := range []int{1, 5000, 3 << 20} {
				want, got := noise(size, size), make([]byte, size)
				f.transfer(selector.FileWrite, want, 7)
				f.transfer(selector.FileRead, got, 7)
				r.sameBytes(want, got)
				end := f.do(selector.FileRead, got, int64(size)+7)
				r.Zero(end.N + int(end.Errno))
			}
			for _, call := range []selector.FileCall{selector.FileSync, selector.FileSyncData, selector.FileNothing} {
				r.Zero(f.do(call, nil, 0).Errno)
			}
		})
	},

	"CrowdOfReadsEachEndsOnceBesideAStream": func(r *rig) {
		contents := noise(1, 500*100)
		near, far := r.pair()
		near.receive()
		r.onBothRoutes(contents, os.O_RDONLY, func(f *file) {
			var reads []*selector.FileOp
			for offset := 0; offset < len(contents); offset += 100 {
				reads = append(reads, f.start(selector.FileRead, make([]byte, 100), int64(offset)))
			}
			near.received = nil
			said := r.say(far, "meanwhile")
			r.await("all reads have ended", f.collect)
			near.expect(said)
			for _, op := range reads {
				r.Positive(op.N)
				r.sameBytes(contents[op.Offset:][:op.N], op.Bytes[:op.N])
			}
		})
	},

	"FailureCarriesItsErrno": func(r *rig) {
		testkit.NeedsLinux(r.t, "its errnos and /dev/full")
		r.onBothRoutes(noise(1, 10), os.O_RDONLY, func(f *file) {
			r.Equal(syscall.EBADF, f.do(selector.FileWrite, []byte("x"), 0).Errno)
		})
		device, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		if err != nil {
			testkit.Unavailable(r.t, err)
		}
		full := r.openFile(device)
		defer full.release()
		r.Equal(syscall.ENOSPC, full.do(selector.FileWrite, []byte("x"), 0).Errno)
	},

	"FileOutlivesItsOSFile": func(r *rig) {
		r.onBothRoutes([]byte("kept"), os.O_RDONLY, func(f *file) {
			r.NoError(f.os.Close())
			got := make([]byte, 4)
			f.transfer(selector.FileRead, got, 0)
			r.Equal("kept", string(got))
		})
	},

	"PipeIsRefused": func(r *rig) {
		out, in, err := os.Pipe()
		r.NoError(err)
		_, err = r.OpenFile(out)
		r.ErrorIs(err, syscall.ESPIPE)
		r.NoError(out.Close())
		r.NoError(in.Close())
	},

	"SelectCountsAFinishedOperation": func(r *rig) {
		r.onBothRoutes(noise(1, 10), os.O_RDONLY, func(f *file) {
			op := &selector.FileOp{File: f.File, Call: selector.FileRead, Bytes: make([]byte, 10)}
			for taken := r.sel.OfferFile(op); taken; {
				events, _ := r.gather(testkit.WaitLimit)
				r.False(r.next())
				taken = r.sel.NextFile() == nil
				r.True(taken || events > 0)
			}
		})
	},

	"SelectorLeavesBulkCopyingToTheWorkers": func(r *rig) {
		const piece = 256 << 10
		r.onBothRoutes(noise(1, piece), os.O_RDONLY, func(f *file) {
			taken := 0
			for _, size := range append([]int{4 << 20}, slices.Repeat([]int{piece}, 16)...) {
				op := &selector.FileOp{File: f.File, Call: selector.FileRead, Bytes: make([]byte, size)}
				if r.sel.OfferFile(op) {
					f.inFlight[op] = true
					taken += size
				}
			}
			r.LessOrEqual(taken, selector.MaxCopy)
			r.await("the reads have ended", f.collect)
		})
	},

	"WorkersNeedNoSelector": func(r *rig) {
		r.onBothRoutes(nil, os.O_RDWR, func(f *file) {
			f.offering = false
			op := f.start(selector.FileWrite, []byte("x"), 0)
			r.moveTo(r.newSelector())
			r.AwaitFile()
			r.True(f.collect())
			r.Equal(1, op.N)
		})
	},
}
