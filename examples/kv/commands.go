package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/ringloop/ringloop/reactor"
)

// refusal is an error reply. Those that Redis has too are word for word the same.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax     refusal = "ERR syntax error"
	errNotInteger refusal = "ERR value is not an integer or out of range"
	errOverflow   refusal = "ERR increment or decrement would overflow"
	errNoMemory   refusal = "OOM command not allowed when used memory > 'maxmemory'."
	errChannels   refusal = "ERR too many subscriptions"
	errBacklog    refusal = "ERR messages come faster than they can be passed on"
)

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// command either gives a reply or returns a refusal. Its arguments are only lent.
type command struct {
	name             string
	minArgs, maxArgs int
	kind             commandKind
	run              func(cl *client, args [][]byte) error
}

type commandKind int

const (
	ordinary       commandKind = iota
	onStore                    // Its reply goes through client.answer, and so can wait behind others.
	forSubscribers             // It may follow SUBSCRIBE.
)

var commands = []command{
	{"get", 1, 1, onStore, (*client).get},
	{"set", 2, maxArgs, onStore, (*client).set},
	{"incr", 1, 1, onStore, (*client).incr},
	{"del", 1, maxArgs, onStore, (*client).del},
	{"expire", 2, maxArgs, onStore, (*client).expire},
	{"publish", 2, 2, ordinary, (*client).publish},
	{"subscribe", 1, maxArgs, forSubscribers, (*client).subscribe},
	{"ping", 0, 1, forSubscribers, (*client).ping},
	{"echo", 1, 1, ordinary, (*client).echo},
	{"quit", 0, maxArgs, forSubscribers, (*client).quit},
	// A web page can make a browser post to loopback, with commands in the body.
	{"post", 0, maxArgs, forSubscribers, (*client).hangUp},
	{"host:", 0, maxArgs, forSubscribers, (*client).hangUp},
}

// execute does nothing and returns false if the request has to wait for the log.
func (cl *client) execute(name []byte, args [][]byte) (done bool) {
	var err error
	switch cmd := lookUp(name); {
	case cl.held.cost >= maxHeld:
		return false
	case cmd == nil:
		err = unknownCommand(name, args)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		err = refusef("ERR wrong number of arguments for '%s' command", cmd.name)
	case cl.channels != nil && cmd.kind != forSubscribers:
		err = refusef("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.name)
	case cl.held.any() && cmd.kind != onStore: // A PUBLISH, for one, could tell of a write too soon.
		return false
	default:
		err = cmd.run(cl, args)
	}
	if err != nil {
		if errors.Is(err, errLogBusy) {
			return false
		}
		cl.answer(&result{err: err})
	}
	return true
}

func lookUp(name []byte) *command {
	for i := range commands {
		if is(name, commands[i].name) {
			return &commands[i]
		}
	}
	return nil
}

// is compares arg with a word in lower case, and ignores the case of ASCII letters.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		if b != word[i] {
			return false
		}
	}
	return true
}

// mostQuoted is how much of the client's input an error repeats.
const mostQuoted = 128

func clip(p []byte, n int) []byte { return p[:min(len(p), n)] }

func unknownCommand(name []byte, args [][]byte) error {
	var quoted []byte
	for ; len(args) > 0 && len(quoted) < mostQuoted; args = args[1:] {
		quoted = fmt.Appendf(quoted, "'%s' ", clip(args[0], mostQuoted-len(quoted)))
	}
	return refusef("ERR unknown command '%s', with args beginning with: %s", clip(name, mostQuoted), quoted)
}

func (cl *client) get(args [][]byte) error {
	var r result
	cl.read(&r, args[0])
	cl.answer(&r)
	return nil
}

// read makes r the reply to a GET.
func (cl *client) read(r *result, key []byte) {
	r.value, r.after = cl.store.get(key)
	if r.value == nil {
		r.text = nilReply
	}
	if r.after != 0 {
		r.key = append([]byte{}, key...)
	}
}

func (cl *client) set(args [][]byte) error {
	deadline, err := cl.parseSetOptions(args[2:])
	if err != nil {
		return err
	}
	value := make([]byte, len(args[1]))
	copy(value, args[1])
	r := result{text: okReply}
	return cl.write(&r, func() { r.err = cl.store.set(args[0], value, deadline) })
}

// write makes a change to the store, and answers with r, which change fills in.
func (cl *client) write(r *result, change func()) (err error) {
	r.after, err = cl.store.write(change)
	if err == nil {
		cl.answer(r)
	}
	return err
}

func (cl *client) parseSetOptions(options [][]byte) (deadline instant, err error) {
	if len(options) == 0 {
		return never, nil
	}
	// An option may be repeated, and then the last one counts.
	name, unit := "ex", second
	if is(options[0], "px") {
		name, unit = "px", millisecond
	}
	for i := 0; i < len(options); i += 2 {
		if !is(options[i], name) || i+1 == len(options) {
			return 0, errSyntax
		}
	}
	return cl.parseDeadline("set", options[len(options)-1], unit, 1)
}

// parseDeadline reads a time to live of at least least units.
func (cl *client) parseDeadline(command string, arg []byte, unit, least instant) (instant, error) {
	n, ok := parseInt(arg)
	if !ok {
		return 0, errNotInteger
	}
	ttl, now := instant(n), cl.store.now()
	if ttl < least || ttl > (never-now)/unit {
		return 0, refusef("ERR invalid expire time in '%s' command", command)
	}
	return now + ttl*unit, nil
}

func (cl *client) expire(args [][]byte) error {
	if len(args) > 2 {
		return refusef("ERR Unsupported option %s", clip(args[2], mostQuoted))
	}
	deadline, err := cl.parseDeadline("expire", args[1], second, math.MinInt64/second)
	if err != nil {
		return err
	}
	var r result
	return cl.write(&r, func() { r.n = cl.store.expire(args[0], deadline) })
}

func (cl *client) incr(args [][]byte) error {
	var r result
	return cl.write(&r, func() { r.n, r.err = cl.store.incr(args[0]) })
}

func (cl *client) del(keys [][]byte) error {
	var r result
	return cl.write(&r, func() { r.n = cl.store.del(keys) })
}

func (cl *client) publish(args [][]byte) error {
	receivers, err := cl.broker.publish(args[0], args[1])
	if err != nil {
		return errBacklog
	}
	cl.reply.integer(int64(receivers))
	return nil
}

func (cl *client) subscribe(channels [][]byte) error {
	for _, channel := range channels {
		if name := string(channel); !cl.channels[name] {
			cost := cl.channelsCost + overhead + len(name)
			if cost > maxSubscribed {
				return errChannels
			}
			if cl.channels == nil {
				cl.channels = map[string]bool{}
				cl.reply.conn.SetTimeouts(reactor.Timeouts{WriteStall: stallTimeout})
			}
			cl.channels[name], cl.channelsCost = true, cost
			cl.broker.subscribe(cl.reply.conn, name)
		}
		cl.reply.raw(subscribedHead)
		cl.reply.bulk(channel, cl.reply.raw)
		cl.reply.integer(int64(len(cl.channels)))
	}
	return nil
}

func (cl *client) ping(args [][]byte) error {
	var text []byte
	if len(args) > 0 {
		text = args[0]
	}
	if cl.channels != nil {
		cl.reply.raw(pongHead)
	} else if len(args) == 0 {
		cl.reply.raw(pongReply)
		return nil
	}
	cl.reply.bulk(text, cl.reply.raw)
	return nil
}

func (cl *client) echo(args [][]byte) error {
	cl.reply.bulk(args[0], cl.reply.raw)
	return nil
}

func (cl *client) quit([][]byte) error {
	cl.leave()
	cl.reply.raw(okReply)
	return cl.hangUp(nil)
}

func (cl *client) hangUp([][]byte) error {
	cl.leave()
	_ = cl.reply.conn.Close()
	return nil
}
