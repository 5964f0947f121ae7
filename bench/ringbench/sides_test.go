//go:build linux

package main

import (
	"flag"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProgramsAreNamedByWhatDiffers(t *testing.T) {
	for _, c := range [][4]string{
		{"/tmp/kv-old -addr {addr}", "./kv-new -addr {addr}", "kv-old", "kv-new"},
		{"", "GOGC=off exec './netecho' {addr}", "ringloop", "netecho"},
		{"./old/kv {addr}", "new/kv {addr}", "old/kv", "new/kv"},
		{"kv -batch 4", "kv -batch 64", "kv -batch 4", "kv -batch 64"},
		{"kv", "kv -fast", "kv", "kv -fast"},
		{"GOGC=50 kv", "GOGC=400 kv", "kv GOGC=50", "kv GOGC=400"},
		{"cd old && go run ./cmd/kv", "cd new && go run ./cmd/kv", "kv old", "kv new"},
		{"/home/somebody/builds/before/kv", "/kv", "…dy/builds/before/kv", "/kv"},
		{"kv", "kv", "kv", "kv"},
	} {
		assert.Equal(t, c[2:], []string{programName(c[0], c[1]), programName(c[1], c[0])})
	}
}

func TestTwoProgramsShareABackEndUnlessBothAreChosen(t *testing.T) {
	choose := func(line string, whyNotIOURing error) ([]side, error) {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		sides := declareSides(flags)
		require.NoError(t, flags.Parse(strings.Fields(line)))
		return sides.choose(whyNotIOURing)
	}
	t.Setenv("RINGLOOP_BACKEND", "")
	for line, want := range map[string][]side{
		"-server-a x -server-b y":          {{"x", "x", "auto", false}, {"y", "y", "auto", false}},
		"-server x -server-b y -a epoll":   {{"x", "x", "epoll", true}, {"y", "y", "epoll", false}},
		"-server-b y -b portable":          {{"ringloop", "", "portable", false}, {"y", "y", "portable", true}},
		"-server-a x -a portable -b epoll": {{"x on portable", "x", "portable", true}, {"ringloop on epoll", "", "epoll", true}},
		"-server x -a epoll -b portable":   {{"epoll", "x", "epoll", true}, {"portable", "x", "portable", true}},
	} {
		for _, whyNot := range []error{nil, syscall.EPERM} {
			sides, err := choose(line, whyNot)
			require.NoError(t, err)
			assert.Equal(t, want, sides, line)
		}
	}
	_, err := choose("-server-a x -a io_uring", syscall.EPERM)
	assert.ErrorIs(t, err, syscall.EPERM)

	t.Setenv("RINGLOOP_BACKEND", "epoll")
	sides, err := choose("-server-a x", nil)
	require.NoError(t, err)
	assert.Equal(t, "epoll", sides[1].backend)
}
