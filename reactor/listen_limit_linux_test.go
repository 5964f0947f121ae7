package reactor_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

const scarceVariable = "RINGLOOP_TEST_SCARCE_DESCRIPTORS"

// C20. The server is a child, since a limit is for a whole process.
func TestPlainEchoSurvivesRunningOutOfDescriptors(t *testing.T) {
	if os.Getenv(scarceVariable) != "" {
		serveWithFewDescriptors(t)
		return
	}
	test := t.Name()
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
		child.Env = append(os.Environ(), scarceVariable+"=1", "RINGLOOP_BACKEND="+b.String(), "GORACE=atexit_sleep_ms=0")
		child.Stderr = os.Stderr
		commands, err := child.StdinPipe()
		require.NoError(t, err)
		answers, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		t.Cleanup(func() { _ = child.Wait() })
		ask := func(answer ...any) {
			_, err := fmt.Fprintln(commands)
			require.NoError(t, err)
			_, err = fmt.Fscanln(answers, answer...)
			require.NoError(t, err)
		}
		addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
		var reports, turns, turnsLater int
		ask(&addr.Port, &reports, &turns)

		peers := dialMany(t, addr, 200)
		peers[0].Echo("open connections work")
		testkit.Eventually(t, "the loop all but rests", func() bool {
			ask(&addr.Port, &reports, &turns)
			time.Sleep(50 * time.Millisecond)
			ask(&addr.Port, &reports, &turnsLater)
			return reports > 0 && turnsLater-turns < 10
		})
		for _, peer := range peers {
			peer.Echo("accepting resumes")
			peer.Hangup()
		}
		ask(&addr.Port, &reports, &turns)
		require.Equal(t, 1, reports)

		require.NoError(t, commands.Close())
		verdict, _ := io.ReadAll(answers)
		require.NoError(t, child.Wait(), "%s", verdict)
	})
}

// serveWithFewDescriptors answers each line of its input with its port and two counts.
func serveWithFewDescriptors(t *testing.T) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
	r := conntest.New(t, reactor.Config{})
	port := r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr().(*net.TCPAddr).Port
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(port, r.Reports.Len(), r.Stats().Turns)
	}
	looptest.Reported(t, &r.Reports, syscall.EMFILE)
}
