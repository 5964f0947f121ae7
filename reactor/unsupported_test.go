//go:build !linux || !(amd64 || arm64)

package reactor_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
)

func TestLinuxBackEndsAreRefusedByName(t *testing.T) {
	for _, b := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		_, err := reactor.NewGroup(reactor.Config{Backend: b})
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, b.String())
	}
	assert.ErrorIs(t, ring.Probe(), errors.ErrUnsupported)
}
