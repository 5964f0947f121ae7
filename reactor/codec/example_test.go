package codec_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

// A server that answers each line in capitals.
func Example() {
	lines := codec.Lines(4096)
	shout := lines.Handler(func(c *reactor.Conn, line []byte) {
		if err := lines.Write(c, bytes.ToUpper(line)); err != nil {
			c.Abort(err)
		}
	}, nil)
	log.Print(reactor.ListenAndServe(context.Background(), "127.0.0.1:7000", shout))
}

// tally is the handler of one connection, and counts its frames.
type tally struct {
	reactor.BaseHandler
	frames int
}

func (t *tally) onFrame(*reactor.Conn, []byte) { t.frames++ }

func (t *tally) OnClose(c *reactor.Conn, err error) { log.Println(c.RemoteAddr(), t.frames, err) }

// tallies gives each connection a tally.
type tallies struct{ reactor.BaseHandler }

func (tallies) OnOpen(c *reactor.Conn) {
	t := new(tally)
	c.SetHandler(codec.VarintLength(1<<20).Handler(t.onFrame, t))
}

// State for each connection, and callbacks besides the frames.
func ExampleFormat_Handler() {
	log.Print(reactor.ListenAndServe(context.Background(), "127.0.0.1:7000", tallies{}))
}

func ExampleFormat_Append() {
	format := codec.FixedLength(2, binary.BigEndian, 8)
	for _, frame := range []string{"hello", "hello, world"} {
		wire, err := format.Append(nil, []byte(frame))
		fmt.Printf("%q %v\n", wire, err)
	}
	// Output:
	// "\x00\x05hello" <nil>
	// "" codec: frame too large: 12 bytes, and the maximum is 8
}

func ExampleDecoder() {
	d := codec.NewDecoder(codec.Lines(80))
	for _, in := range []string{"hel", "hello\r\nwor"} {
		frame, used, err := d.Decode([]byte(in))
		fmt.Printf("%q %d %v\n", frame, used, err)
	}
	// Output:
	// "" 0 <nil>
	// "hello" 7 <nil>
}
