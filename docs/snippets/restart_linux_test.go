package snippets_test

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
)

// In the old process.
func handOver(ln *reactor.Listener, next *exec.Cmd) error {
	f, err := ln.File()
	if err != nil {
		return err
	}
	defer f.Close()
	next.ExtraFiles = []*os.File{f}
	return next.Start()
}

// In the old process, once the new one says that it is serving.
func retire(ctx context.Context, ln *reactor.Listener) error {
	cutOff, err := ln.Drain(30 * time.Second).Wait(ctx)
	slog.Info("drained", "cut_off", cutOff)
	return err
}

// In the new process. systemd's socket activation also passes descriptor 3.
func takeOver(group *reactor.Group, handler reactor.Handler) (*reactor.Listener, error) {
	f := os.NewFile(3, "listener")
	defer f.Close()
	inherited, err := net.FileListener(f)
	if err != nil {
		return nil, err
	}
	return group.Serve(inherited, handler, reactor.ListenConfig{})
}

// successorVariable makes the test binary play the new process of TestRestart.
const successorVariable = "RINGLOOP_DOCS_SUCCESSOR"

func TestMain(m *testing.M) {
	if os.Getenv(successorVariable) == "" {
		os.Exit(m.Run())
	}
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err == nil {
		_, err = takeOver(group, echo)
	}
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // Until the test closes it, or dies.
}

func TestRestart(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ln, next := listen(t, group, reactor.BaseHandler{}), exec.Command(os.Args[0])
		next.Env, next.Stderr = append(os.Environ(), successorVariable+"=1"), os.Stderr
		stdin, err := next.StdinPipe()
		require.NoError(t, err)
		defer stdin.Close()

		require.NoError(t, handOver(ln, next))
		require.NoError(t, retire(t.Context(), ln))
		exchange(t, connect(t, ln.Addr()), "hello", "hello")
		require.NoError(t, stdin.Close())
		require.NoError(t, next.Wait())
	})
}
