//go:build linux

// Package child runs the processes that are measured, and sees that none
// outlives this one, however it ends.
package child

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cpus"
)

// Command says what to run.
type Command struct {
	Args   []string  // Arguments for another copy of this program; or else
	Shell  string    // a command line for sh.
	Env    []string  // Added to this process's environment.
	CPUs   cpus.Set  // Where it runs.
	UDP    bool      // As a Server, it takes datagrams in place of TCP.
	Stdin  *os.File  // It may be nil.
	Stdout io.Writer // If nil, standard output is kept with standard error.
}

// Process is a running Command and all that it starts. It is for one goroutine.
type Process struct {
	cmd    *exec.Cmd
	group  int
	guard  *exec.Cmd // Nil without a shell.
	output tail
	exited chan struct{}
}

// Start runs c in a process group of its own.
func Start(c Command) (*Process, error) {
	p := &Process{exited: make(chan struct{})}
	if c.Shell == "" {
		// This path holds even if the binary is replaced during a long run.
		p.cmd = &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{os.Args[0]}, c.Args...)}
	} else {
		p.cmd = exec.Command("/bin/sh", "-c", c.Shell)
		if err := p.startGuard(); err != nil {
			return nil, err
		}
	}
	p.cmd.Env = append(os.Environ(), c.Env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if c.Stdin != nil {
		p.cmd.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		p.cmd.Stdout = c.Stdout
	}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.group, Pdeathsig: syscall.SIGKILL}
	p.cmd.WaitDelay = time.Second // Something that it started may hold its output open.

	started := make(chan error)
	go func() { // Pdeathsig fires when the starting thread ends, so this one stays.
		defer close(p.exited)
		err := c.CPUs.Pin()
		if err == nil {
			err = p.cmd.Start()
		}
		started <- err
		_ = p.cmd.Wait() // ProcessState keeps the outcome.
	}()
	if err := <-started; err != nil {
		p.Kill()
		return nil, err
	}
	if p.guard == nil {
		p.group = p.cmd.Process.Pid
	}
	return p, nil
}

// startGuard founds the group with a shell that kills it when its input closes,
// as it does when this process dies. Pdeathsig would miss the grandchildren.
func (p *Process) startGuard() error {
	p.guard = exec.Command("/bin/sh", "-c", "trap '' HUP; read line; kill -KILL 0")
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := p.guard.StdinPipe(); err != nil {
		return err
	}
	if err := p.guard.Start(); err != nil {
		return err
	}
	p.group = p.guard.Process.Pid
	return nil
}

// Kill ends the process and all that it started. Call it once.
func (p *Process) Kill() {
	if p.guard != nil {
		_ = syscall.Kill(-p.group, syscall.SIGKILL) // The group's id cannot be reused until the guard is reaped.
		_ = p.guard.Wait()
	} else if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
	}
	<-p.exited
}

// Wait returns when the process has exited, with its CPU time, or when ctx ends.
func (p *Process) Wait(ctx context.Context) (cpu time.Duration, err error) {
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case <-p.exited:
	}
	state := p.cmd.ProcessState
	if !state.Success() {
		return 0, p.exitError()
	}
	return state.UserTime() + state.SystemTime(), nil
}

// Output returns the end of what the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Death says how the process ended, or returns nil if it lives. It waits a moment,
// because a dying process's sockets close before its death is known.
func (p *Process) Death() error {
	select {
	case <-p.exited:
		return p.exitError()
	case <-time.After(time.Second):
		return nil
	}
}

func (p *Process) exitError() error {
	return errors.New(p.cmd.ProcessState.String() + p.outputTail())
}

func (p *Process) outputTail() string {
	lines := strings.FieldsFunc(p.Output(), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	return "; its output ended with:\n\t" + strings.Join(lines[max(len(lines)-20, 0):], "\n\t")
}
