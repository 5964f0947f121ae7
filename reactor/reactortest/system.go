package reactortest

import (
	"context"
	"errors"
	"fmt"

	"github.com/ringloop/ringloop/internal/selector"
)

// connectionsOnly is the System of a Sim. It refuses the sockets that no [Peer] could
// reach, which would otherwise open and then stay silent.
type connectionsOnly struct {
	selector.System
	sim *Sim
}

func (c connectionsOnly) refuse(why string) error {
	err := fmt.Errorf("%s: %w", why, errors.ErrUnsupported)
	c.sim.report(err)
	return err
}

func (c connectionsOnly) ListenUDP(string, string, selector.ListenOptions) ([]selector.UDPSocket, error) {
	return nil, c.refuse("a Sim has no UDP")
}

func (c connectionsOnly) DialUDP(context.Context, string, string, selector.Control) (selector.UDPSocket, error) {
	return selector.UDPSocket{}, c.refuse("a Sim has no UDP")
}
