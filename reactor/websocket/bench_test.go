package websocket_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// workload is input for one message. Its cost is that of this package and of Conn.Write, with no I/O.
type workload struct {
	name   string
	client bool
	frames []frame
}

func workloads() []workload {
	return []workload{
		{"binary 64 B", false, []frame{{fin | bin, noise(64)}}},
		{"text 64 B", false, []frame{{fin | text, prose(64)}}},
		{"binary 4 KiB", false, []frame{{fin | bin, noise(4 << 10)}}},
		{"fragments 4 KiB", false, fragments(text, prose(4<<10), 1<<10)},
		{"compressed 4 KiB", false, []frame{{fin | rsv1 | text, deflated(prose(4 << 10))}}},
		{"ping", false, []frame{{fin | ping, "p"}}},
		{"client 64 B", true, []frame{{fin | bin, noise(64)}}},
	}
}

// start returns a function that echoes the message, and one that takes the output away.
func (w workload) start(t testing.TB) (echoOne, drain func()) {
	sim := reactortest.New(t, reactor.Config{})
	h, err := websocket.Opened(echo, websocket.Config{Compression: w.frames[0].first&rsv1 != 0}, w.client)
	require.NoError(t, err)
	peer := sim.Accept(h, reactor.ConnConfig{HighWater: 32 << 20})
	conn, wire := peer.Conn(), encode(!w.client, w.frames...)
	scratch := make([]byte, len(wire))
	echoOne = func() {
		for in := scratch[:copy(scratch, wire)]; len(in) > 0; {
			in = in[h.OnData(conn, in):]
		}
	}
	return echoOne, func() { require.NotEmpty(t, peer.Received()) }
}

func BenchmarkEcho(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			echoOne, drain := w.start(b)
			batch := max(256<<10/len(encode(true, w.frames...)), 1)
			b.ReportAllocs()
			for i := range b.N {
				echoOne()
				if i%batch == batch-1 {
					b.StopTimer()
					drain()
					b.StartTimer()
				}
			}
		})
	}
}

func TestMessagesAllocateNothing(t *testing.T) {
	for _, w := range workloads() {
		t.Run(w.name, func(t *testing.T) {
			echoOne, drain := w.start(t)
			runs := 100
			if race.Enabled { // There a sync.Pool drops things, so the count means nothing.
				runs = 1
			}
			for range runs + 1 { // It fills the pools.
				echoOne()
			}
			drain()
			if allocs := testing.AllocsPerRun(runs, echoOne); !race.Enabled {
				assert.Zero(t, allocs)
			}
		})
	}
}
