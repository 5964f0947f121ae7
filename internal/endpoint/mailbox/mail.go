package mailbox

import (
	"net"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// Mail is the sends that share a post. It is lent until Owner.Deliver returns.
type Mail struct {
	Data      []byte
	Datagrams []Datagram // How Data is divided. A stream has none.

	to      *Mailbox
	cost    int
	counted int // Its part of Owner.Held.
	epoch   executor.Epoch
	run     func() // The method deliver, bound once.
}

// Datagram is the next Size bytes of a Mail's Data, and where they go.
type Datagram struct {
	Size int
	To   selector.Destination
}

// datagramSize is the memory that a Datagram takes.
const datagramSize = 72

var spareMail sync.Pool

// post adds msg to mail that is on its way to the loop.
func (m *Mailbox) post(s *state, msg Message) error {
	core := m.owner.Core()
	if s.latest == nil || !core.CanJoin(s.latest.epoch) {
		mail := newMail(m)
		epoch, ok := core.PostOutput(mail.run)
		if !ok {
			return net.ErrClosed
		}
		s.latest, mail.epoch = mail, epoch
	}
	mail := s.latest
	mail.Data = append(mail.Data, msg.Data...)
	if msg.To != nil {
		mail.Datagrams = append(mail.Datagrams, Datagram{len(msg.Data), *msg.To})
	}
	mail.count(len(mail.Data) + datagramSize*len(mail.Datagrams)) // A recycled capacity is not this sender's doing.
	mail.cost += msg.Cost
	s.accept(msg.Cost)
	return nil
}

func (s *state) accept(cost int) {
	s.inTransit += cost
	s.receipts.accepted += int64(cost)
}

// Reserve accepts a send that the caller will deliver itself, if the mailbox is idle.
// Delivered must follow before any mail is delivered. Loop only.
func (m *Mailbox) Reserve(cost int) bool {
	s := m.lock()
	defer m.unlock()
	if !s.idle() {
		return false
	}
	s.accept(cost)
	return true
}

// Delivered takes the results of [Owner.Deliver] for the oldest sends in transit. Loop only.
func (m *Mailbox) Delivered(cost int, end int64, ok bool) {
	s := m.lock()
	defer m.unlock()
	s.inTransit -= cost
	if ok {
		s.receipts.delivered += int64(cost)
		s.receipts.end = end
	}
	m.update(s)
}

func newMail(to *Mailbox) *Mail {
	mail, ok := spareMail.Get().(*Mail)
	if !ok {
		mail = new(Mail)
		mail.run = mail.deliver
	}
	mail.to = to
	return mail
}

func (mail *Mail) count(footprint int) {
	if footprint != mail.counted {
		mail.to.owner.Held().Add(int64(footprint - mail.counted))
		mail.counted = footprint
	}
}

func (mail *Mail) deliver() {
	m := mail.to
	s := m.lock()
	if s.latest == mail {
		s.latest = nil
	}
	m.unlock()

	mail.count(0) // The owner counts its copy.
	end, ok := m.owner.Deliver(mail)
	m.Delivered(mail.cost, end, ok)
	mail.recycle()
}

// recycle keeps a buffer only if it is small or was put to use. Otherwise steady small
// sends would keep every Mail as large as it has ever been.
func (mail *Mail) recycle() {
	if cap(mail.Data) > max(16<<10, 16*len(mail.Data)) {
		mail.Data = nil
	}
	if cap(mail.Datagrams) > max(256, 16*len(mail.Datagrams)) {
		mail.Datagrams = nil
	}
	*mail = Mail{Data: mail.Data[:0], Datagrams: mail.Datagrams[:0], run: mail.run}
	spareMail.Put(mail)
}
