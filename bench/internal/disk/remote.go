//go:build linux

package disk

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"time"
)

// order is what a Remote asks of the process that reads: to Run, or else to Take.
type order struct{ Run time.Duration }

type answer struct {
	Totals Totals
	Err    string
}

// Serve carries out the orders of the first Remote that connects to ln, until that hangs up.
func (r *Reader) Serve(ln net.Listener) error {
	c, err := ln.Accept()
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	orders, answers := json.NewDecoder(c), json.NewEncoder(c)
	for {
		var o order
		if err := orders.Decode(&o); err != nil {
			return err
		}
		var a answer
		if o.Run == 0 {
			a.Totals = r.Take()
		} else if err := r.Run(o.Run); err != nil {
			a.Err = err.Error()
		}
		if err := answers.Encode(a); err != nil {
			return err
		}
	}
}

// Remote is a Reader in another process, whose CPU time can then be measured alone.
type Remote struct {
	conn    net.Conn
	answers *json.Decoder
}

// Dial connects to [Reader.Serve].
func Dial(addr netip.AddrPort) (*Remote, error) {
	c, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	return &Remote{c, json.NewDecoder(c)}, nil
}

// Run is [Reader.Run].
func (r *Remote) Run(ctx context.Context, d time.Duration) error {
	_, err := r.ask(ctx, order{max(d, 1)})
	return err
}

// Take is [Reader.Take].
func (r *Remote) Take(ctx context.Context) (Totals, error) { return r.ask(ctx, order{}) }

func (r *Remote) ask(ctx context.Context, o order) (Totals, error) {
	defer context.AfterFunc(ctx, r.Close)()
	var a answer
	if err := errors.Join(r.conn.SetDeadline(time.Now().Add(o.Run+maxLatency)), json.NewEncoder(r.conn).Encode(o)); err != nil {
		return Totals{}, err
	}
	if err := r.answers.Decode(&a); err != nil || a.Err == "" {
		return a.Totals, err
	}
	return Totals{}, errors.New(a.Err)
}

// Close hangs up.
func (r *Remote) Close() { _ = r.conn.Close() }
