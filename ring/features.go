//go:build linux && (amd64 || arm64)

package ring

import (
	"errors"
	"runtime"

	"github.com/ringloop/ringloop/internal/platform/system"
)

func features() (names []string, err error) {
	sys, err := system.New()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sys.Release()) }()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s, err := open(Options{}, sys.WakeFD())
	if err != nil {
		return nil, err
	}
	names = []string{"single issuer", "deferred task work", "multishot receive", "provided-buffer rings"}
	if s.ring.Registered() {
		names = append(names, "registered ring descriptor")
	}
	if s.ring.HidesIOWait() {
		names = append(names, "waits without iowait")
	}
	return names, s.Close()
}
