package datagram

import (
	"context"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/endpoint/mailbox"
	"github.com/ringloop/ringloop/internal/executor"
)

// Send takes a copy of p once there is room for it. Any goroutine may call it.
func (c *Conn) Send(ctx context.Context, p []byte, to Route) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d, err := c.address(len(p), to)
	if err != nil {
		return err
	}
	return c.Mailbox.Send(ctx, mailbox.Message{Data: p, Cost: len(p) + overhead, To: &d})
}

// TrySend takes a copy of p if there is room for it. Any goroutine may call it.
func (c *Conn) TrySend(p []byte, to Route) error {
	d, err := c.address(len(p), to)
	if err != nil {
		return err
	}
	return c.Mailbox.TrySend(mailbox.Message{Data: p, Cost: len(p) + overhead, To: &d})
}

// mailboxOwner adapts a Conn to [mailbox.Owner].
type mailboxOwner Conn

func (o *mailboxOwner) Core() *executor.Core { return o.shared.core }
func (o *mailboxOwner) Held() *atomic.Int64  { return o.shared.mail }
func (o *mailboxOwner) Call(fn func())       { _ = (*Conn)(o).Guard(fn) }
func (o *mailboxOwner) Close() error         { return (*Conn)(o).Close() }

// OweDrain does nothing: a socket calls OnDrain only for a write that was refused on the loop.
func (*mailboxOwner) OweDrain() {}

func (o *mailboxOwner) Admit(cost int, b mailbox.Backlog) error {
	if !(*Conn)(o).fits(cost, b.Cost) {
		return mailbox.ErrUnwritable
	}
	return nil
}

// Deliver gives no position, since nobody can wait for a datagram to be sent.
func (o *mailboxOwner) Deliver(mail *mailbox.Mail) (end int64, ok bool) {
	if o.Closed() {
		return 0, false
	}
	data := mail.Data
	for _, d := range mail.Datagrams {
		(*Conn)(o).enqueue(data[:d.Size], d.To)
		data = data[d.Size:]
	}
	return 0, true
}

func (o *mailboxOwner) Output() mailbox.Output {
	return mailbox.Output{Backlog: mailbox.Backlog{Cost: o.out.cost()}, ResumeAt: o.MaxOutput / 2}
}
