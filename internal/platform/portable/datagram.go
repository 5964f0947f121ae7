package portable

import (
	"errors"
	"net"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// maxDatagram is more than any datagram holds.
const maxDatagram = 1 << 16

// receiveBatch is what ReceiveDatagrams lends.
type receiveBatch struct {
	messages [selector.MaxBatch]selector.Incoming
	control  [512]byte // With room for what a Control function may ask for.
	data     [4 * maxDatagram]byte
}

// ReceiveDatagrams implements [selector.Datagrams].
func (s *System) ReceiveDatagrams(fd, limit int) ([]selector.Incoming, error) {
	if s.incoming == nil {
		s.incoming = new(receiveBatch)
	}
	b, sock := s.incoming, lookUp(fd)
	conn, batch, free := sock.net.(*net.UDPConn), b.messages[:0], b.data[:]
	receiveOne := func() error {
		n, controlSize, _, peer, err := conn.ReadMsgUDPAddrPort(free[:maxDatagram], b.control[:])
		if err == nil {
			in := selector.Incoming{Data: free[:n], Size: n, From: selector.Route{Peer: selector.Unmap(peer)}}
			describe(&in, b.control[:controlSize])
			batch, free = append(batch, in), free[n:]
		}
		return err
	}
	var err error
	for err == nil && len(batch) < limit && len(free) >= maxDatagram {
		err = sock.whenReady(selector.Readable, receiveOne)
	}
	if errno := errnoOf(err); errno != syscall.EAGAIN && errno != 0 {
		sock.icmp = errno
	}
	if len(batch) > 0 {
		return batch, nil
	}
	return nil, failure("recvmsg", err)
}

// SendDatagrams implements [selector.Datagrams].
func (*System) SendDatagrams(fd int, batch []selector.Outgoing) (sent int, err error) {
	sock := lookUp(fd)
	conn := sock.net.(*net.UDPConn)
	sendOne := func() error {
		out := &batch[sent]
		var control []byte
		if out.To.Local.IsValid() && len(out.Data) > 0 { // On macOS, an empty datagram with one would gain a byte.
			control = sourceMessage(out.To.Local, out.To.LocalZone)
		}
		_, _, err := conn.WriteMsgUDPAddrPort(out.Data, control, out.To.Peer)
		switch {
		case err == nil:
			sent++
		case errors.Is(err, net.ErrWriteToConnected):
			return syscall.EISCONN
		}
		return err
	}
	for err == nil && sent < len(batch) {
		err = sock.whenReady(selector.Writable, sendOne)
	}
	if errnoOf(err) == syscall.ECONNREFUSED {
		sock.icmp = syscall.ECONNREFUSED
	}
	if sent > 0 {
		return sent, nil
	}
	return 0, failure("sendmsg", err)
}

// TakeDatagramError implements [selector.Datagrams]. Only a connected socket hears of ICMP
// errors, so the entry need not name the peer.
func (*System) TakeDatagramError(fd int) (e selector.DatagramError, ok bool) {
	s := lookUp(fd)
	e, s.icmp = selector.DatagramError{Errno: s.icmp, ICMP: true}, 0
	return e, e.Errno != 0
}
