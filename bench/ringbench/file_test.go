//go:build linux

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/disk"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/internal/testkit"
)

const smallFile = " -dir . -file-size 1MiB"

func needDisk(t *testing.T) {
	f, err := disk.Create(t.Context(), t.TempDir(), disk.Block)
	if err != nil {
		testkit.Unavailable(t, err)
	}
	require.NoError(t, f.Close())
}

func (in *invocation) leftNoFile() {
	left, err := os.ReadDir(in.Dir)
	require.NoError(in.t, err)
	assert.Empty(in.t, left)
}

func TestFileWorkloadCountsReadsAsRequests(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	needDisk(t)
	in := run(t, 0, "-json -workload file -rounds 6 -duration 1200ms"+smallFile)
	in.leftNoFile()
	r := in.report()
	assert.NotEmpty(t, r.Verdict)
	assert.Equal(t, report.Workload{Kind: "file", Size: 4096, Pipeline: 64, Loops: 1, FileSize: 1 << 20}, r.Results[0].Workload)
	for _, s := range r.Results[0].Servers {
		m := s.Median
		assert.GreaterOrEqual(t, m.Requests, 64.0)
		assert.Positive(t, min(m.RequestsPerSecond, m.CPUPerRequest, m.P50, m.SelectorCallsPerRequest, m.Memory), "%+v", m)
	}
}

func TestFileWorkloadJoinsASweep(t *testing.T) {
	t.Parallel()
	needDisk(t)
	out := run(t, 0, "-workload echo,file -size 8KiB -pipeline 2"+smallFile+onEpoll+brief).stdout.String()
	assert.Contains(t, out, "\necho, 4 conns x 8 KiB, pipeline 2\n")
	assert.Contains(t, out, "\nfile, 8 KiB reads of 1 MiB, depth 2\n")
}

func TestNoFileOutlivesAnInterruptOrAKill(t *testing.T) {
	needDisk(t)
	for signal, code := range map[os.Signal]int{os.Interrupt: 130, os.Kill: -1} {
		in := command(t, "-workload file -rounds 100 -duration 200s"+smallFile+onEpoll)
		require.NoError(t, in.Start())
		testkit.Eventually(t, "both readers run", func() bool { return len(in.processes(readerName)) == 2 })
		require.NoError(t, in.Process.Signal(signal))
		in.ends(code)
		in.leftNoFile()
	}
}

func TestUnsuitableFolderIsExplained(t *testing.T) {
	t.Parallel()
	var fs unix.Statfs_t
	if err := unix.Statfs("/dev/shm", &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		testkit.Unavailable(t, &os.PathError{Op: "find tmpfs at", Path: "/dev/shm", Err: os.ErrNotExist})
	}
	for dir, want := range map[string]string{"/dev/shm": `is in memory \(tmpfs\)`, "absent": "absent: no such file"} {
		assert.Regexp(t, "(?s)"+want+".*-dir", run(t, 1, "-workload file -dir "+dir+onEpoll).stderr.String())
	}
}
