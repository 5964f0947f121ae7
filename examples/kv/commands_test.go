package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestMain(m *testing.M) { servetest.Main(m, main) }

func bulk(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

func array(words ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(words))
	for _, w := range words {
		b.WriteString(bulk(w))
	}
	return b.String()
}

func subscribed(channel string, count int) string {
	return fmt.Sprintf("*3\r\n%s%s:%d\r\n", bulk("subscribe"), bulk(channel), count)
}

// eachServer runs test on each back end, against a server with several loops.
func eachServer(t *testing.T, test func(t *testing.T, addr string, s *server)) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 3})
		s := newServer(g.Next(), 1<<30)
		cfg := listenConfig
		cfg.HighWater, cfg.MaxOutput = cfg.HighWater/8, cfg.MaxOutput/8 // Quicker to reach.
		ln, err := g.Listen("tcp", "127.0.0.1:0", s, cfg)
		require.NoError(t, err)
		test(t, ln.Addr().String(), s)
	})
}

const (
	okay       = "+OK\r\n"
	none       = "$-1\r\n"
	syntax     = "-ERR syntax error\r\n"
	notInteger = "-ERR value is not an integer or out of range\r\n"
	binary     = "\x00\xff\r\n$3\r\n*"
)

// A dialogue is requests and their replies, in turn, and ends with the server closing.
type dialogue []string

// dialogues hold for Redis too, and a test checks that they do.
var dialogues = map[string]dialogue{
	"ping and echo": {
		"PING\r\n", "+PONG\r\n", "pInG hi\n", bulk("hi"), array("ECHO", binary), bulk(binary), array("echo", ""), bulk(""),
		"\r\n  \n*0\r\n*-1\r\n", "", "quit now\r\nPING\r\n", okay,
	},
	"strings": {
		"GET s\n", none, array("SET", binary, binary), okay, array("GET", binary), bulk(binary),
		array("SET", "", ""), okay, array("GET", ""), bulk(""), "SET s 1\n", okay, "SET s two\n", okay, "GET s\n", bulk("two"), "GET S\n", none,
		array("DEL", "s", "s", "missing", "", binary), ":3\r\n", "GET s\n", none, "QUIT\n", okay,
	},
	"lengths where the code changes course": {
		array("ECHO", "123456789"), bulk("123456789"), array("ECHO", "1234567890"), bulk("1234567890"),
		array("ECHO", strings.Repeat("x", maxJoined)), bulk(strings.Repeat("x", maxJoined)),
		array("ECHO", strings.Repeat("y", maxJoined+1)), bulk(strings.Repeat("y", maxJoined+1)), "QUIT\n", okay,
	},
	"counters": {
		"INCR n\n", ":1\r\n", "INCR n\n", ":2\r\n", "GET n\n", bulk("2"),
		"SET n -9223372036854775808\nINCR n\n", okay + ":-9223372036854775807\r\n",
		"SET n 9223372036854775806\nINCR n\n", okay + ":9223372036854775807\r\n",
		"INCR n\n", "-ERR increment or decrement would overflow\r\n", "SET n 9223372036854775808\nINCR n\n", okay + notInteger,
		"SET n 01\nINCR n\n", okay + notInteger, "SET n +1\nINCR n\n", okay + notInteger, "SET n -0\nINCR n\n", okay + notInteger,
		"SET n ''\nINCR n\n", okay + notInteger, "SET n 1.5\nINCR n\nGET n\n", okay + notInteger + bulk("1.5"), "QUIT\n", okay,
	},
	"times to live": {
		"SET t 1 ex 1000\n", okay, "SET t 1 PX 0 px 1000000\n", okay, "SET t 2 EX\n", syntax, "SET t 2 EX 1 PX 1\n", syntax, "SET t 2 SOON 1\n", syntax,
		"SET t 2 EX x\n", notInteger, "SET t 2 EX 0\n", "-ERR invalid expire time in 'set' command\r\n",
		"SET t 2 PX 9223372036854775807\n", "-ERR invalid expire time in 'set' command\r\n",
		"EXPIRE t 9223372036854775807\n", "-ERR invalid expire time in 'expire' command\r\n",
		"EXPIRE t -9223372036854775807\n", "-ERR invalid expire time in 'expire' command\r\n",
		"EXPIRE t x\n", notInteger, "EXPIRE t 1 soon\n", "-ERR Unsupported option soon\r\n", "EXPIRE missing 1\n", ":0\r\n",
		"EXPIRE t 9000000000000000\nGET t\n", ":1\r\n" + bulk("1"), "EXPIRE t 0\nGET t\n", ":1\r\n" + none,
		"SET t 1\nEXPIRE t -5\nDEL t\n", okay + ":1\r\n:0\r\n", "QUIT\n", okay,
	},
	"bad commands": {
		"FLY a b\n", "-ERR unknown command 'FLY', with args beginning with: 'a' 'b' \r\n",
		array("a\r\n+OK"), "-ERR unknown command 'a  +OK', with args beginning with: \r\n",
		array("ſet", strings.Repeat("x", 200), "y"), "-ERR unknown command 'ſet', with args beginning with: '" + strings.Repeat("x", 128) + "' \r\n",
		"GET\n", "-ERR wrong number of arguments for 'get' command\r\n", "PING a b\n", "-ERR wrong number of arguments for 'ping' command\r\n",
		"QUIT\n", okay,
	},
	"quoting": {
		`ECHO "a b\n\x41\xZ\"\\"` + "\n", bulk("a b\nAxZ\"\\"), `ECHO 'it\'s \n'` + "\n", bulk(`it's \n`), "\tECHO\ta\"b c\" \n", bulk("ab c"), "QUIT\n", okay,
	},
	"subscribed": {
		"PUBLISH a hi\n", ":0\r\n", "SUBSCRIBE a b a\n", subscribed("a", 1) + subscribed("b", 2) + subscribed("a", 2),
		"PING\n", array("pong", ""), "PING x\n", array("pong", "x"),
		"GET k\n", "-ERR Can't execute 'get': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context\r\n",
		"QUIT\n", okay,
	},
	"bad count":       {"PING\n*x\r\nPING\n", "+PONG\r\n-ERR Protocol error: invalid multibulk length\r\n"},
	"huge count":      {"*99999999999\r\n", "-ERR Protocol error: invalid multibulk length\r\n"},
	"negative length": {"*1\r\n$-1\r\n", "-ERR Protocol error: invalid bulk length\r\n"},
	"huge length":     {"*1\r\n$9223372036854775807\r\n", "-ERR Protocol error: invalid bulk length\r\n"},
	"not a string":    {"*1\r\n:1\r\n", "-ERR Protocol error: expected '$', got ':'\r\n"},
	"open quote":      {"ECHO \"a\\\n", "-ERR Protocol error: unbalanced quotes in request\r\n"},
	"after a quote":   {"ECHO 'a'b\n", "-ERR Protocol error: unbalanced quotes in request\r\n"},
	"from a browser":  {"POST / HTTP/1.1\r\nHost: x\r\n\r\nPING\r\n", ""},
}

func holdDialogues(t *testing.T, addr string) {
	for name, d := range dialogues {
		t.Run(name, func(t *testing.T) {
			peer := servetest.Dial(t, addr)
			for i := 0; i < len(d); i += 2 {
				peer.Send(d[i])
				peer.Expect(d[i+1])
			}
			peer.ExpectEOF()
		})
	}
}

func TestCommandsGetTheirReplies(t *testing.T) {
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		bystander := servetest.Dial(t, addr)
		holdDialogues(t, addr)
		bystander.Send("PING\n")
		bystander.Expect("+PONG\r\n")
	})
}

// C2
func TestRepliesAreTheSameHoweverRequestsAreCut(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	for name, d := range dialogues {
		var sides [2]string
		for i, s := range d {
			sides[i%2] += s
		}
		requests, replies := sides[0], sides[1]
		for _, size := range []int{1, 2, 7, len(requests)} {
			peer := sim.Accept(newServer(sim.Loop(), 1<<20), listenConfig.ConnConfig)
			for i := 0; i < len(requests); i += size {
				peer.Send(requests[i:min(i+size, len(requests))])
			}
			assert.Equal(t, replies, peer.Received(), "%s, in pieces of %d", name, size)
			assert.True(t, peer.EOF(), name)
		}
	}
}

func TestRequestPastALimitEndsItsClient(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	for _, tc := range []struct {
		request string
		want    error
	}{
		{fmt.Sprintf("*%d\r\n", maxArgs+1), errArgCount},
		{"*" + strings.Repeat("1", 30), errArgCount},
		{"*1\r\n$" + strings.Repeat("1", 30), errArgLength},
		{fmt.Sprintf("*2\r\n%s$%d\r\n", bulk(strings.Repeat("x", 100)), maxRequest-100), errArgLength},
		{"*1\r\n$4\r\nPINGPONG", errArgEnding},
		{strings.Repeat("x", maxInline+2), errInlineLength},
	} {
		peer := sim.Accept(newServer(sim.Loop(), 1<<20), listenConfig.ConnConfig)
		peer.Send(tc.request)
		assert.Equal(t, "-ERR Protocol error: "+tc.want.Error()+"\r\n", peer.Received())
		assert.True(t, peer.EOF())
	}
}

// Linear time, shown without a clock: damage to the part that has been read goes
// unnoticed until the one last pass.
func TestTricklingRequestIsNotParsedAgainAndAgain(t *testing.T) {
	p, whole := newParser(), array("DEL", "a", "b", "c")
	for n := len("*4\r\n$3\r\nDEL\r\n"); n < len(whole); n++ {
		in := []byte(whole[:n])
		if p.next > 0 {
			in[len("*4\r\n")] = '!'
		}
		used, err := p.parse(in)
		require.NoError(t, err)
		require.Zero(t, used)
		p.release()
	}
	used, err := p.parse([]byte(whole))
	require.NoError(t, err)
	assert.Len(t, whole, used)
	assert.Equal(t, "[DEL a b c]", fmt.Sprintf("%s", p.args))
}

// C3, C9, C13
func TestLargeValueGoesToAClientThatHasHalfClosed(t *testing.T) {
	value := strings.Repeat(binary, 1<<16)
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		const gets = 8 // More than MaxOutput in all, so the requests have to wait.
		peer := servetest.Dial(t, addr)
		peer.Send(array("SET", "big", value) + strings.Repeat("GET big\n", gets))
		require.NoError(t, peer.CloseWrite())
		peer.Expect(okay)
		for range gets {
			peer.Expect(bulk(value))
		}
		peer.ExpectEOF()
	})
}

func TestIncrementsFromSeveralLoopsAllCount(t *testing.T) {
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		const clients, each = 6, 1000
		var peers []servetest.Peer
		for range clients {
			peers = append(peers, servetest.Dial(t, addr))
		}
		for _, peer := range peers {
			peer.Send(strings.Repeat("INCR n\n", each) + "QUIT\n")
		}
		replies := map[string]bool{}
		for _, peer := range peers {
			for reply := range strings.Lines(peer.Rest()) {
				replies[reply] = true
			}
		}
		assert.Len(t, replies, clients*each+1)
		assert.True(t, replies[fmt.Sprintf(":%d\r\n", clients*each)])
	})
}

// C18
func TestCommandObeysItsFlagsAndASignal(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		server := servetest.Start(t, b, "-maxmemory", "1")
		peer := servetest.Dial(t, server.Addr)
		peer.Send("SET k v\nSUBSCRIBE news\n")
		peer.Expect("-" + string(errNoMemory) + "\r\n" + subscribed("news", 1))
		server.Signal(t, syscall.SIGTERM)
		peer.ExpectEOF()
		require.NoError(t, peer.Close())
		server.Wait(t)
	})
}
