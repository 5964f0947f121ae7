//go:build linux

package rounds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/bench/internal/echo"
)

// Server is one of the servers to compare.
type Server struct {
	Name string

	// Command starts it. In it, {addr}, {host} and {port} stand for a free
	// address, and {loops} for the workload's loops.
	Command child.Command

	// Counts says that it prints echo.Counters when asked.
	Counts bool

	// Obeys, unless it is empty, is the back end that RINGLOOP_BACKEND should make it use.
	Obeys string
}

func (s Server) wantsPort() bool {
	line := s.Command.Shell + strings.Join(s.Command.Args, " ")
	return strings.Contains(line, "{addr}") || strings.Contains(line, "{port}")
}

func (s Server) fixedPort() bool { return s.Command.Shell != "" && !s.wantsPort() }

func fillIn(command string, addr netip.AddrPort, loops int) string {
	return strings.NewReplacer(
		"{addr}", addr.String(),
		"{host}", addr.Addr().String(),
		"{port}", strconv.Itoa(int(addr.Port())),
		"{loops}", strconv.Itoa(loops),
	).Replace(command)
}

// process is a Server that is listening.
type process struct {
	*child.Server
	name     string
	counters *os.File // Its standard output, if it Counts.
}

func (s Server) start(ctx context.Context, loops int, on cpus.Set) (_ *process, err error) {
	p, command := &process{name: s.Name}, s.Command
	addr := netip.MustParseAddrPort("127.0.0.1:0")
	if s.wantsPort() {
		addr, err = freeAddress(addr, command.UDP)
		if err != nil {
			return nil, err
		}
	}
	command.Shell, command.Args, command.CPUs = fillIn(command.Shell, addr, loops), nil, on
	for _, arg := range s.Command.Args {
		command.Args = append(command.Args, fillIn(arg, addr, loops))
	}
	if s.Counts {
		var stdout *os.File
		p.counters, stdout, err = os.Pipe()
		if err != nil {
			return nil, err
		}
		defer func() { _ = stdout.Close() }()
		command.Stdout = stdout
	}
	p.Server, err = child.Serve(ctx, command, addr.Port())
	if err != nil {
		_ = p.counters.Close()
		return nil, fmt.Errorf("the %s server %w", s.Name, err)
	}
	return p, nil
}

func freeAddress(on netip.AddrPort, udp bool) (netip.AddrPort, error) {
	if udp {
		c, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(on))
		if err != nil {
			return netip.AddrPort{}, err
		}
		return netip.MustParseAddrPort(c.LocalAddr().String()), c.Close()
	}
	ln, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(on))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.MustParseAddrPort(ln.Addr().String()), ln.Close()
}

func (p *process) end() {
	p.Kill()
	_ = p.counters.Close() // A nil File only returns an error.
}

// count asks the server for its counters, if it keeps any.
func (p *process) count() (c echo.Counters, err error) {
	if p.counters == nil {
		return c, nil
	}
	if err := errors.Join(p.counters.SetDeadline(time.Now().Add(10*time.Second)), p.Signal(echo.CountSignal)); err != nil {
		return c, err
	}
	err = json.NewDecoder(p.counters).Decode(&c)
	return c, err
}

// explain says which server err concerns, and whether it has died.
func (p *process) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if death := p.Death(); death != nil {
		return fmt.Errorf("the %s server died: %w", p.name, death)
	}
	return fmt.Errorf("measuring the %s server: %w", p.name, err)
}
