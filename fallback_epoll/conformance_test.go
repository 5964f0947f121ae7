//go:build linux && (amd64 || arm64)

package epoll_test

import (
	"testing"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/conformance"
)

func TestConformance(t *testing.T) {
	for name, opts := range map[string]epoll.Options{
		"Defaults": {},
		"Tiny":     {Events: 1, BufferSize: 1 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			conformance.RunOnLinux(t, func(wakeFD int) (selector.Selector, error) { return epoll.New(opts, wakeFD) })
		})
	}
}
