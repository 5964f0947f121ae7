//go:build !linux

package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// role, in the environment, makes the test binary stand in for ringbench.
const role = "RINGBENCH_TEST_ROLE"

func TestMain(m *testing.M) {
	if os.Getenv(role) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestMeasuringSaysThatItNeedsLinux(t *testing.T) {
	f := newFolder(t)
	for _, line := range []string{"", "-conns 8 -json", "ab", "load -rate 10", "doctor"} {
		assert.Regexp(t, "^ringbench: the comparison needs Linux.*\n$", f.run(1, line))
	}
	assert.Regexp(t, "(?s)ringbench serve.*ringbench report.*needs Linux", f.run(0, "-h"))
}

func TestServeEchoesOnThePortableBackEnd(t *testing.T) {
	server := newFolder(t).command("serve -backend portable -addr 127.0.0.1:0")
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test's context kills it.
	logged, err := bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, logged, "backend=portable")

	c, err := net.Dial("tcp", regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(logged))
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.SetDeadline(time.Now().Add(10*time.Second)))
	_, err = io.WriteString(c, "hello\n")
	require.NoError(t, err)
	echoed, err := bufio.NewReader(c).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "hello\n", echoed)
}
