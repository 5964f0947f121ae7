package datagram_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestPortableDialledSocketRefusesOnlyTheDatagramForAnotherPeer(t *testing.T) {
	testkit.CheckLeaks(t)
	r := conntest.New(t, reactor.Config{Backend: reactor.Portable})
	h, own, other := record(), newPeer(t, v4), newPeer(t, v4)
	looptest.Value(t, r.Next().DialPacket(t.Context(), "udp", own.LocalAddr().String(), h, defaults))
	c := testkit.Receive(t, h.opened)
	on(t, c, func() {
		assert.NoError(t, errors.Join(
			c.WriteTo([]byte("before"), own.route()), c.WriteTo([]byte("lost"), other.route()), c.WriteTo([]byte("after"), own.route())))
	})
	own.expect("before")
	own.expect("after")
	err := testkit.Receive(t, h.errs)
	assert.ErrorIs(t, err, syscall.EISCONN)
	assert.Equal(t, other.LocalAddr().String(), err.Addr.String())
	assert.Empty(t, h.errs)
}
