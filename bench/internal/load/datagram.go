//go:build linux

package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// serialSize is the bytes of the number with which each datagram begins.
	serialSize  = 8
	maxDatagram = 65507

	// LossWait is how long a datagram has for its answer, until the server proves slower than that.
	LossWait = 100 * time.Millisecond
)

// datagrams is a client on UDP. Its replies may come in any order, or never.
type datagrams struct {
	place
	slots []slot
	free  []int // Of slots.
}

// slot carries one datagram after another.
type slot struct {
	uses          uint64 // The last use is in flight if busy.
	busy          bool
	overdue       int // Earlier uses that were counted as lost, and may yet be answered.
	since, sentAt time.Duration
}

func (c *datagrams) establish() (err error) {
	c.sock, err = dial(c.addr, unix.SOCK_DGRAM)
	if err != nil {
		return err
	}
	// Level-triggered, which saves the read that would find the socket empty.
	return c.watch(c.sock.fd, unix.EPOLLIN, clientSource, c.index)
}

func (c *datagrams) send(n int, since time.Duration) error {
	for now := c.now(); n > 0; n-- {
		i := c.free[len(c.free)-1]
		c.free = c.free[:len(c.free)-1]
		s := &c.slots[i]
		serial := (s.uses*uint64(len(c.slots))+uint64(i))*uint64(c.cfg.Conns) + uint64(c.id)
		s.uses, s.busy, s.since, s.sentAt = s.uses+1, true, since, now
		c.inFlight++
		c.scratch = append(binary.BigEndian.AppendUint64(c.scratch[:0], serial), c.filling(serial)...)
		// One that the kernel has no room for is lost like any other.
		if _, err := c.sock.send(c.scratch); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return c.failed(err)
		}
	}
	return nil
}

// filling returns what follows a serial number.
func (c *datagrams) filling(serial uint64) []byte {
	return c.text.at(int(serial%period), 0, c.cfg.Size-serialSize)
}

func (c *datagrams) serve(uint32) (room int, err error) {
	before := len(c.free)
	for more := true; more; more = len(c.free) < len(c.slots) {
		n, err := c.sock.transfer(unix.SYS_RECVFROM, c.buffer, 0)
		if errors.Is(err, errDrained) {
			break
		} else if err != nil {
			return 0, c.failed(fmt.Errorf("receive from %s: %w", c.addr, err))
		}
		c.lastReplyAt = c.now()
		if err := c.check(c.buffer[:n]); err != nil {
			return 0, c.failed(err)
		}
	}
	return len(c.free) - before, nil
}

func (c *datagrams) check(in []byte) error {
	if len(in) != c.cfg.Size {
		return fmt.Errorf("wrong echo: a datagram of %d bytes came back as %d", c.cfg.Size, len(in))
	}
	serial := binary.BigEndian.Uint64(in)
	owner, number := serial%uint64(c.cfg.Conns), serial/uint64(c.cfg.Conns)
	i, use := int(number%uint64(len(c.slots))), number/uint64(len(c.slots))
	switch s := &c.slots[i]; {
	case string(in[serialSize:]) != string(c.filling(serial)) || owner == uint64(c.id) && use >= s.uses:
		return errors.New("wrong echo: a datagram came back changed")
	case owner != uint64(c.id):
		return fmt.Errorf("wrong echo: it got a datagram of connection %d", owner+1)
	case s.busy && use == s.uses-1:
		c.release(i, c.lastReplyAt)
	case s.overdue > 0:
		s.overdue--
		c.losses.hasty = true
	default:
		return errors.New("wrong echo: a datagram came back twice")
	}
	return nil
}

// release ends the wait of the datagram in a slot.
func (c *datagrams) release(i int, now time.Duration) {
	record(c.latency, now-c.slots[i].since, 1)
	c.slots[i].busy, c.free = false, append(c.free, i)
	c.inFlight--
}

// giveUp counts the datagrams that were sent before a time as lost, and returns the room that it has made.
func (c *datagrams) giveUp(before time.Duration) (room int, err error) {
	free, looked := len(c.free), false
	for i := range c.slots {
		s := &c.slots[i]
		if s.busy && s.sentAt < before && !looked { // The answer may be there, unread.
			looked = true
			if _, err := c.serve(0); err != nil {
				return 0, err
			}
		}
		if s.busy && s.sentAt < before {
			s.overdue++
			c.lost++
			c.release(i, c.now())
		}
	}
	return len(c.free) - free, nil
}

// losses finds a worker's datagrams that have waited too long.
type losses struct {
	all       []*datagrams
	doublings int  // Of LossWait.
	hasty     bool // One that was counted as lost has been answered since the last search.
	searchAt  time.Duration
}

func (l *losses) add(p place) client {
	c := &datagrams{place: p, slots: make([]slot, p.cfg.Pipeline)}
	for i := range c.slots {
		c.free = append(c.free, i)
	}
	l.all = append(l.all, c)
	return c
}

func (l *losses) search(now time.Duration, onRoom roomFunc) error {
	const maxDoublings = 4
	if len(l.all) == 0 || now < l.searchAt {
		return nil
	}
	if l.hasty {
		l.doublings, l.hasty = min(l.doublings+1, maxDoublings), false
	}
	wait := LossWait << l.doublings
	l.searchAt = now + wait/4
	for _, c := range l.all {
		room, err := c.giveUp(now - wait)
		if room > 0 {
			err = onRoom(c, room, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
