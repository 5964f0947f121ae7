package main

import (
	"math"
	"strconv"
	"sync"

	"github.com/ringloop/ringloop/reactor"
)

// store holds the keys, for all loops. One lock makes every command atomic, as in
// Redis, and is held for a small part of a request's time: the rest is I/O.
type store struct {
	now       func() instant
	sweeper   *reactor.Loop
	maxMemory int
	log       *appendLog // Nil without -aof.

	mu        sync.Mutex
	entries   map[string]*entry
	memory    int // The cost of the entries.
	expiring  expiryHeap
	alarm     alarm
	removedAt position // The end of the last record that may be why a key is missing.
}

type entry struct {
	key string
	state
	index     int      // In store.expiring, unless the deadline is never.
	changedAt position // The end of the record of its last change.
}

// state is what a key holds.
type state struct {
	value    []byte // Replaced and never changed, so that replies can share it.
	deadline instant
}

// absent is the state of a key that does not exist. An empty value is not nil.
var absent = state{nil, never}

func (e *entry) cost() int { return overhead + len(e.key) + len(e.value) }

func newStore(sweeper *reactor.Loop, maxMemory int) *store {
	return &store{now: newClock(), sweeper: sweeper, maxMemory: maxMemory, entries: map[string]*entry{}}
}

// get returns nil for a missing key. Its reply waits for the log only if the key's last change does.
func (s *store) get(key []byte) (value []byte, after position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.find(key); e != nil {
		return e.value, s.log.unsynced(e.changedAt)
	}
	return nil, s.log.unsynced(s.removedAt)
}

// write runs change under the lock, unless the log cannot take its record. Even a reply
// to one that changes nothing rests on earlier writes, so it waits for all of them.
func (s *store) write(change func()) (after position, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil {
		change()
		return 0, nil
	}
	if err := s.log.admit(); err != nil {
		return 0, err
	}
	change()
	return s.log.unsynced(s.log.end()), nil
}

// The rest needs the lock.

// set keeps value, which is not nil.
func (s *store) set(key, value []byte, deadline instant) error {
	return s.replace(s.find(key), key, value, deadline)
}

// incr leaves the key's deadline as it is.
func (s *store) incr(key []byte) (int64, error) {
	e, was := s.find(key), absent
	if e != nil {
		was = e.state
	}
	n, err := successor(was.value)
	if err != nil {
		return 0, err
	}
	return n, s.replace(e, key, strconv.AppendInt(nil, n, 10), was.deadline)
}

// successor returns the number after value. Nil counts as zero.
func successor(value []byte) (int64, error) {
	n, ok := parseInt(value)
	switch {
	case !ok && value != nil:
		return 0, errNotInteger
	case n == math.MaxInt64:
		return 0, errOverflow
	}
	return n + 1, nil
}

func (s *store) del(keys [][]byte) (found int64) {
	for _, key := range keys {
		if e := s.find(key); e != nil {
			s.log.remember(e)
			s.remove(e)
			found++
		}
	}
	if found > 0 && s.log != nil {
		s.removedAt = s.log.appendDel(keys)
	}
	return found
}

func (s *store) expire(key []byte, deadline instant) (found int64) {
	if deadline <= s.now() {
		return s.del([][]byte{key})
	}
	e := s.find(key)
	if e == nil {
		return 0
	}
	s.log.remember(e)
	s.setDeadline(e, deadline)
	if s.log != nil {
		e.changedAt = s.log.appendExpire(key, deadline)
	}
	return 1
}

// find does not rely on the sweep, which may be late.
func (s *store) find(key []byte) *entry {
	e := s.entries[string(key)]
	if e != nil && e.deadline != never && e.deadline <= s.now() {
		s.remove(e)
		return nil
	}
	return e
}

// replace gives a value and a deadline to e, or to a new entry if e is nil.
func (s *store) replace(e *entry, key, value []byte, deadline instant) error {
	growth := overhead + len(key) + len(value)
	if e != nil {
		growth -= e.cost()
	}
	if growth > max(s.maxMemory-s.memory, 0) { // A replay can leave more than maxMemory.
		return errNoMemory
	}
	if e == nil {
		e = s.add(string(key))
	}
	s.log.remember(e)
	s.assign(e, state{value, deadline})
	if s.log != nil {
		e.changedAt = s.log.appendSet(key, e.state)
	}
	return nil
}

// restore puts a key in a state that is in the log's file, whatever memory that takes.
func (s *store) restore(key string, to state) {
	if e := s.entries[key]; e != nil {
		s.remove(e)
	}
	if to.value != nil && to.deadline > s.now() {
		s.assign(s.add(key), to)
	}
}

func (s *store) add(key string) *entry {
	e := &entry{key: key, state: absent}
	s.entries[key] = e
	s.memory += e.cost()
	return e
}

func (s *store) assign(e *entry, to state) {
	s.memory += len(to.value) - len(e.value)
	e.value = to.value
	s.setDeadline(e, to.deadline)
}

func (s *store) remove(e *entry) {
	s.setDeadline(e, never)
	delete(s.entries, e.key)
	s.memory -= e.cost()
	s.removedAt = max(s.removedAt, e.changedAt) // That change may be why it has expired.
}
