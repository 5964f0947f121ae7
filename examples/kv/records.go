package main

import (
	"errors"
	"fmt"
	"strconv"
)

// A record is a Redis command. Those that kv writes state an outcome, with an absolute time,
// and so mean the same whenever they are replayed. That is why INCR is logged as a SET: had
// the key expired just before, a replay of INCR could not know.

func (l *appendLog) appendSet(key []byte, to state) position {
	if to.deadline == never {
		return l.append("SET", key, to.value)
	}
	return l.append("SET", key, to.value, []byte("PXAT"), to.deadline.digits())
}

func (l *appendLog) appendExpire(key []byte, deadline instant) position {
	return l.append("PEXPIREAT", key, deadline.digits())
}

func (l *appendLog) appendDel(keys [][]byte) position { return l.append("DEL", keys...) }

// append adds a record and returns its end. It needs the store's lock.
func (l *appendLog) append(name string, args ...[]byte) position {
	records := appendBulk(appendHeader(l.gathering.records, '*', int64(1+len(args))), []byte(name))
	for _, arg := range args {
		records = appendBulk(records, arg)
	}
	l.gathering.records = records
	return l.appended()
}

func (t instant) digits() []byte { return strconv.AppendInt(nil, int64(t), 10) }

// dataset is what the records so far have left. No key expires in it, since a later
// record may have moved the deadline while there was still time.
type dataset map[string]state

// apply replays a record of kv's, or one that Redis writes for kv's commands.
func (d dataset) apply(name []byte, args [][]byte) (err error) {
	switch n := len(args); {
	case is(name, "set") && (n == 2 || n == 4 && is(args[2], "pxat")):
		to := state{append([]byte{}, args[1]...), never}
		if n == 4 {
			to.deadline, err = parseInstant(args[3])
		}
		d[string(args[0])] = to
	case is(name, "pexpireat") && n == 2:
		to, exists := d[string(args[0])]
		to.deadline, err = parseInstant(args[1])
		if exists {
			d[string(args[0])] = to
		}
	case is(name, "del") && n > 0:
		for _, key := range args {
			delete(d, string(key))
		}
	case is(name, "incr") && n == 1:
		return d.incr(string(args[0]))
	case is(name, "select") && n == 1 && string(args[0]) == "0":
	default:
		return fmt.Errorf("kv cannot replay this %q command", clip(name, mostQuoted))
	}
	return err
}

func (d dataset) incr(key string) error {
	was, exists := d[key]
	if !exists {
		was = absent
	}
	n, err := successor(was.value)
	d[key] = state{strconv.AppendInt(nil, n, 10), was.deadline}
	return err
}

func parseInstant(arg []byte) (instant, error) {
	n, ok := parseInt(arg)
	if !ok {
		return 0, errors.New("the expiry time is not a number")
	}
	return instant(n), nil
}
