//go:build linux

package rounds

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

// trial is one server's part in one round. The server is stopped between turns.
type trial struct {
	*process
	run      *run
	workload report.Workload // The run's, with this server's command.
	obeys    string
	upstream *load.Upstream // Nil except for a relay.
	driver   driver         // Nil under the user's own load.
	cycle    time.Duration  // How long the warm-up took to serve each connection once.

	cpuBefore    time.Duration
	countsBefore echo.Counters
	sample       report.Sample // What the load has seen.
}

func (r *run) start(ctx context.Context, s Server) (*trial, error) {
	w := r.Workload
	w.Server = s.Command.Shell
	s, upstream, err := s.equip(w)
	if err != nil {
		return nil, err
	}
	p, err := s.start(ctx, w.Loops, r.serverCPUs)
	if err != nil {
		upstream.Close()
	}
	return &trial{process: p, run: r, workload: w, obeys: s.Obeys, upstream: upstream}, err
}

func (t *trial) end() {
	if t.driver != nil {
		t.driver.Close() // First, so that its resets leave no TIME_WAIT.
	}
	t.process.end()
	t.upstream.Close()
}

// prepare warms the server up and takes the opening readings.
func (t *trial) prepare(ctx context.Context, warmUp time.Duration) (err error) {
	if t.obeys != "" && t.HasRing() != (t.obeys == "io_uring") {
		t.run.warn("The " + t.name + " server seems to ignore RINGLOOP_BACKEND=" + t.obeys + ", going by whether it holds an io_uring. Leave its back end on auto.")
	}
	if t.workload.Kind != report.Command {
		if err := t.warmUp(ctx, warmUp); err != nil {
			return err
		}
	}
	t.countsBefore, err = t.count()
	if err != nil {
		return err
	}
	t.cpuBefore, err = t.stop()
	return err
}

func (t *trial) warmUp(ctx context.Context, d time.Duration) error {
	driver, err := openDriver(ctx, t.workload, t.Addr, t.upstream, t.run.loadCPUs)
	if err != nil {
		return err
	}
	t.driver = driver
	if err := driver.Run(ctx, d); err != nil {
		return err
	}
	seen, err := driver.Take(ctx)
	t.cycle = time.Duration(seen.P50)
	if seen.Lost > 0 {
		t.cycle = max(t.cycle, load.LossWait) // Every turn will end with that wait.
	}
	return err
}

func (t *trial) takeTurn(ctx context.Context, d time.Duration) (err error) {
	if err := t.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	if t.driver == nil {
		t.sample, err = t.run.loadCommand(ctx, t.Addr)
	} else {
		err = t.driver.Run(ctx, d)
	}
	if err != nil {
		return err
	}
	return t.Signal(syscall.SIGSTOP)
}

// stop stops the server and returns its CPU time, which is exact once it is still.
func (t *trial) stop() (time.Duration, error) {
	if err := t.Signal(syscall.SIGSTOP); err != nil {
		return 0, err
	}
	time.Sleep(time.Millisecond)
	return t.CPU()
}

// finish takes the closing readings.
func (t *trial) finish(ctx context.Context) (report.Sample, error) {
	cpu, cpuErr := t.stop()
	memory, memoryErr := t.Memory()
	resumeErr := t.Signal(syscall.SIGCONT)
	counts, countErr := t.count()
	if err := errors.Join(cpuErr, memoryErr, resumeErr, countErr); err != nil {
		return report.Sample{}, err
	}
	s, w := t.sample, t.workload
	if t.driver != nil {
		var err error
		s, err = t.driver.Take(ctx)
		if err != nil {
			return s, err
		}
	}
	s.SetServerCPU(cpu-t.cpuBefore, w.Loops)
	s.Memory = float64(memory)
	s.SelectorCallsPerRequest = stats.Per(float64(counts.SelectorCalls-t.countsBefore.SelectorCalls), s.Requests)
	if w.Kind == report.Tasks {
		s.TasksPerSecond = stats.Per(float64(counts.TasksRun-t.countsBefore.TasksRun), s.Seconds)
	}
	return s, nil
}
