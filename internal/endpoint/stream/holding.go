package stream

import (
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/endpoint/budget"
	"github.com/ringloop/ringloop/internal/endpoint/buffer"
)

// Buffered returns the bytes that the loop's connections hold, shared ones counted once (C37).
// HeldOutside is left out.
func (s *Shared) Buffered() int {
	return s.pool.Held() + int(s.sources.copied) + s.handshakeInput + s.heldByHandlers
}

// SetBuffered replaces the count of what the handler holds for the connection.
func (c *Conn) SetBuffered(n int) {
	growth := n - c.heldByHandler()
	if growth == 0 || c.phase == phaseReleased {
		return
	}
	c.ensureExtras().buffered = n
	c.site.heldByHandlers += growth
	if growth > 0 {
		_ = c.enforceBudget(0) // OnClose tells.
	}
}

func (c *Conn) heldByHandler() int {
	if c.extras == nil {
		return 0
	}
	return c.extras.buffered
}

// Pool returns where the loop's connections get their buffers.
func (s *Shared) Pool() *buffer.Pool { return &s.pool }

var _ budget.Holder = (*endpoint)(nil)

// Holding implements [budget.Holder].
func (e *endpoint) Holding() budget.Holding {
	c := (*Conn)(e)
	own, lent, share := c.out.Footprint()
	own += c.in.Footprint() + c.heldByHandler()
	if s, ok := c.stage().(*tlsStage); ok {
		own += s.footprint()
	}
	if c.mailbox != nil {
		own += c.mailbox.InTransit()
	}
	for _, file := range c.queuedFiles() {
		own += len(file.copied)
	}
	return budget.Holding{Size: own + lent, Share: own + share}
}

// Shed implements [budget.Holder].
func (e *endpoint) Shed() { e.Abort(ErrBufferBudget) }

// enforceBudget aborts a connection that would be heavy with more bytes, if its group
// is too far past the budget to wait for a survey.
func (c *Conn) enforceBudget(more int) error {
	if c.site.Budget == nil {
		return nil
	}
	return c.abortIfUnaffordable(more)
}

func (c *Conn) abortIfUnaffordable(more int) error {
	small := more+c.in.Len()+c.out.Len()+c.heldByHandler() <= budget.Heavy // It spares most writes the shared total.
	if small || c.site.Budget.Affords(more) || more+(*endpoint)(c).Holding().Size <= budget.Heavy {
		return nil
	}
	c.Abort(ErrBufferBudget)
	return ErrBufferBudget
}

// Held implements [mailbox.Owner].
func (o *mailboxOwner) Held() *atomic.Int64 { return &o.site.HeldOutside }
