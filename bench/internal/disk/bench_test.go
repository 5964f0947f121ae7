//go:build linux

package disk

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/stats"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

const turn = 400 * time.Millisecond

var measured = Config{Loops: 1, Depth: 64, Size: Block, FileSize: 256 << 20}

// contender reads for a turn.
type contender struct {
	name string
	run  func() (reads int64, cpu time.Duration)
}

// BenchmarkRandomReads compares reads per CPU-second with fio's. An iteration gives every
// contender a turn, in random order, so use a count:
//
//	go test ./bench/internal/disk -run '^$' -bench RandomReads -benchtime 15x
func BenchmarkRandomReads(b *testing.B) {
	if _, err := exec.LookPath("fio"); err != nil {
		testkit.Unavailable(b, err)
	}
	backends.Require(b, reactor.IOURing)
	f := create(b, measured.FileSize)
	contenders := []contender{
		{"fio", withFio(b, f)},
		{"fio-batched", withFio(b, f, "--iodepth_batch_submit=0", "--iodepth_batch_complete_max=64")},
		{"io_uring", withLoop(b, f, reactor.IOURing)},
		{"epoll", withLoop(b, f, reactor.Epoll)},
		{"goroutines", withGoroutines(b, f)},
	}
	rates := make([][]float64, len(contenders))
	for b.Loop() {
		for _, i := range rand.Perm(len(contenders)) {
			reads, cpu := contenders[i].run()
			rates[i] = append(rates[i], float64(reads)/cpu.Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		var overFio []float64
		for round, rate := range rates[i] {
			overFio = append(overFio, rate/rates[0][round])
		}
		b.ReportMetric(1e9/stats.Median(rates[i]), c.name+"-cpu-ns/read")
		if i > 0 {
			b.ReportMetric(stats.Median(overFio), c.name+"/fio")
		}
	}
}

// withFio takes fio's own account of its CPU time, which leaves out its start.
func withFio(b *testing.B, f *os.File, options ...string) func() (int64, time.Duration) {
	return func() (int64, time.Duration) {
		fio := exec.CommandContext(b.Context(), "fio", append([]string{
			"--name=reads", "--filename=/dev/fd/3", "--readonly", "--rw=randread", "--direct=1", "--ioengine=io_uring",
			"--norandommap", "--randrepeat=0", "--time_based", "--output-format=json", fmt.Sprintf("--runtime=%dms", turn.Milliseconds()),
			fmt.Sprint("--bs=", measured.Size), fmt.Sprint("--iodepth=", measured.Depth),
		}, options...)...)
		fio.ExtraFiles = []*os.File{f}
		out, err := fio.Output()
		require.NoError(b, err, "%s", out)
		var report struct {
			Jobs []struct {
				Milliseconds float64 `json:"job_runtime"`
				User         float64 `json:"usr_cpu"` // Percent.
				System       float64 `json:"sys_cpu"`
				Read         struct {
					Count int64 `json:"total_ios"`
				} `json:"read"`
			} `json:"jobs"`
		}
		require.NoError(b, json.Unmarshal(out, &report))
		job := report.Jobs[0]
		return job.Read.Count, time.Duration(job.Milliseconds * float64(time.Millisecond) * (job.User + job.System) / 100)
	}
}

func withLoop(b *testing.B, f *os.File, backend reactor.Backend) func() (int64, time.Duration) {
	r := newReader(b, f, backend, measured)
	return func() (int64, time.Duration) {
		before := processCPU(b)
		require.NoError(b, r.Run(turn))
		cpu := processCPU(b) - before
		return r.Take().Reads, cpu
	}
}

func withGoroutines(b *testing.B, f *os.File) func() (int64, time.Duration) {
	return func() (int64, time.Duration) {
		var readers sync.WaitGroup
		var reads atomic.Int64
		began, before := time.Now(), processCPU(b)
		for range measured.Depth {
			readers.Go(func() {
				var c checker
				for p := reactor.AlignedBuffer(measured.Size); time.Since(began) < turn; {
					off := measured.randomOffset()
					if _, err := f.ReadAt(p, off); !assert.NoError(b, err) || !assert.NoError(b, c.check(p, off)) {
						return
					}
				}
				reads.Add(int64(c.reads))
			})
		}
		readers.Wait()
		return reads.Load(), processCPU(b) - before
	}
}

// processCPU includes the kernel's io_uring workers, which are threads of the process.
func processCPU(b *testing.B) time.Duration {
	var t unix.Timespec
	require.NoError(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t))
	return time.Duration(t.Nano())
}
