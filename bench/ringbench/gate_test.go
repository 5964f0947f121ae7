//go:build linux

package main

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// echoWastefully spends about a hundred times the CPU that an echo needs.
func echoWastefully() {
	ln, err := net.Listen("tcp", os.Args[1])
	for err == nil {
		var c net.Conn
		if c, err = ln.Accept(); err == nil {
			go func() { _, _ = io.Copy(wasteful{c}, c) }()
		}
	}
	panic(err)
}

type wasteful struct{ io.Writer }

func (w wasteful) Write(p []byte) (int, error) {
	for start := time.Now(); time.Since(start) < time.Millisecond; {
		continue
	}
	return w.Writer.Write(p)
}

func TestRegressionFailsTheGateAfterTheWholeReport(t *testing.T) {
	t.Parallel()
	const slow = role + `=wasteful "$ringbench" {addr}`
	in := run(t, 3, withoutRing+`-json -max-regression 10% -server-b '`+slow+`'`+judged+" -conns 1")
	assert.Contains(t, in.stderr.String(), "B has regressed by more than 10% from A")
	assert.NotContains(t, in.stdout.String(), "RINGLOOP_BACKEND")
	result := in.report().Results[0]
	assert.Equal(t, report.AWins, result.Verdict)
	assert.Equal(t, report.Regressed, result.Gate.Outcome)
	require.Len(t, result.Servers, 2, "two programs need no io_uring")
	assert.Equal(t, "ringloop", result.Servers[0].Name)
	assert.Equal(t, slow, result.Servers[1].Command)
}

func TestEachProgramGetsItsBackEndUnderOwnLoad(t *testing.T) {
	t.Parallel()
	server := func(backend string) string {
		return `'test $RINGLOOP_BACKEND = ` + backend + ` && "$ringbench" serve -addr {addr}'`
	}
	in := run(t, 0, "-json -rounds 6 -load true -b epoll -server-a "+server("epoll")+" -server-b "+server("epoll"))
	assert.NotContains(t, in.stdout.String(), "ignore RINGLOOP_BACKEND")
	assert.Equal(t, "epoll", in.report().Results[0].Servers[0].Backend)
}
