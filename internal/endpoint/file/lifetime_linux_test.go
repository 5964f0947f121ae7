package file_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestReadsAndEchoesGoOnThroughRebuilds(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const depth = 32
		contents := noise(depth * block)
		f := use(t, r, create(t, contents, os.O_RDONLY|unix.O_DIRECT))
		_, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			n, _ := c.Write(in)
			return n
		}}, reactor.ConnConfig{})

		stopped, started := false, 0
		looptest.Run(t, r, func() {
			for off := 0; off < len(contents); off += block {
				p := reactor.AlignedBuffer(block)
				var done func(int, error)
				read := func() {
					started++
					clear(p)
					assert.NoError(t, f.File.ReadAt(p, int64(off), done))
				}
				done = func(_ int, err error) {
					if assert.NoError(t, err) && assert.True(t, bytes.Equal(contents[off:off+block], p)) && !stopped {
						read()
					}
				}
				read()
			}
		})
		for range 5 {
			for _, b := range []reactor.Backend{reactor.IOURing, reactor.IOURing, reactor.Epoll, reactor.Epoll} {
				rebuilt := r.RebuildToward(b)
				peer.Echo("meanwhile")
				looptest.Value(t, rebuilt)
			}
		}
		looptest.Run(t, r, func() { stopped = true })
		f.close()
		s := r.Baseline()
		assert.Equal(t, []int{0, started}, []int{s.FileOpsPending, int(s.FileOpsDone)})
	})
}

// locked reports whether f's file has an fcntl lock. Locks of a description conflict
// with those of its own process.
func locked(t *testing.T, f *os.File) bool {
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	require.NoError(t, unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &probe))
	return probe.Type != unix.F_UNLCK
}

func TestLocksLastExactlyAsLongAsTheOSFile(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := create(t, nil, os.O_RDWR)
		observer := open(t, f.Name(), os.O_RDWR)
		require.NoError(t, unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))

		ours := use(t, r, f)
		_, err := ours.WriteAt(noise(10), 0)
		require.NoError(t, err)
		ours.close()
		use(t, r, f)
		require.NoError(t, r.Close())
		assert.True(t, locked(t, observer))
		require.NoError(t, f.Close())
		assert.False(t, locked(t, observer))
	})
}

func TestOperationsAllocateNothing(t *testing.T) {
	for name, flags := range map[string]int{"Buffered": 0, "Direct": unix.O_DIRECT} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				const rounds = 100
				f, p := use(t, r, create(t, noise(block), os.O_RDWR|flags)).File, reactor.AlignedBuffer(block)
				left, over := 0, make(chan error)
				var read, write, sync func(int, error)
				synced := func(err error) { read(0, err) }
				step := func(previous error, start func() error) {
					if previous == nil && left > 0 {
						left--
						previous = start()
						if previous == nil {
							return
						}
					}
					over <- previous
				}
				read = func(_ int, err error) { step(err, func() error { return f.ReadAt(p, 0, write) }) }
				write = func(_ int, err error) { step(err, func() error { return f.WriteAt(p, 0, sync) }) }
				sync = func(_ int, err error) { step(err, func() error { return f.SyncData(synced) }) }

				perRun := testing.AllocsPerRun(2, func() {
					left = 3 * rounds
					require.NoError(t, r.Execute(func() { read(0, nil) }))
					require.NoError(t, <-over)
				})
				assert.Less(t, perRun, rounds/2.0, "the runtime takes a few for new goroutines and threads")
			})
		})
	}
}
