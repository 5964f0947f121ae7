package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/ringloop/ringloop/reactor"
)

// position is an offset in the log's file.
type position int64

// errLogBusy makes a write wait. No client sees it.
var errLogBusy = errors.New("the log has no room")

// disk is the log's file. A *reactor.File has the first two methods.
type disk interface {
	WriteAt(p []byte, off int64, done func(int, error)) error
	SyncData(done func(error)) error
	// cut shortens the file for good. Unlike the others it blocks.
	cut(size position) error
	release()
}

// appendLog makes the store's writes durable, by group commit: while one batch is
// written and synced, the next gathers the writes of all loops.
//
// The store changes at once, and replies wait. If a batch fails, its changes and all
// later ones are undone, before anybody has seen them.
type appendLog struct {
	store *store
	disk  disk
	loop  *reactor.Loop // It does the file's I/O.

	// The store's lock guards the rest, so records have the order of their changes.
	synced     position
	committing batch // It follows synced in the file.
	gathering  batch // It follows committing.
	busy       bool  // A commit is queued or under way.
	failure    error // The reply to every write, once a commit has failed.

	forSync, forRoom []waiter      // A client is at most once in either.
	closed           chan struct{} // Made by close, and closed after the last commit.
}

// batch is records, and how to take back their changes.
type batch struct {
	records []byte
	undo    []earlier
}

type earlier struct {
	key string
	state
}

// emptied returns b for reuse, unless it has grown large.
func (b batch) emptied() batch {
	if cap(b.records) > maxBatch/8 {
		return batch{}
	}
	clear(b.undo)
	return batch{b.records[:0], b.undo[:0]}
}

// waiter is a client that wants a call on its own loop.
type waiter struct {
	client reactor.Handle
	call   func(*reactor.Conn)
	after  position
}

// wake fails only for a client that has gone.
func (w waiter) wake() { _ = w.client.Do(w.call) }

// What the store calls, with its lock held.

// admit tells whether the log can take one more record.
func (l *appendLog) admit() error {
	if l.failure == nil && (len(l.gathering.records) >= maxBatch || l.closed != nil) {
		return errLogBusy
	}
	return l.failure
}

// remember notes the state of an entry that is about to change. It does nothing on a nil log.
func (l *appendLog) remember(e *entry) {
	if l != nil {
		l.gathering.undo = append(l.gathering.undo, earlier{e.key, e.state})
	}
}

// end returns the end of the last record.
func (l *appendLog) end() position {
	return l.synced + position(len(l.committing.records)+len(l.gathering.records))
}

// unsynced returns p if a reply that rests on it has to wait, and otherwise zero. A nil
// log makes nothing wait.
func (l *appendLog) unsynced(p position) position {
	if l == nil || p <= l.synced {
		return 0
	}
	return p
}

// appended sees to it that a new record is committed, and returns its end.
func (l *appendLog) appended() position {
	if !l.busy {
		l.busy = true
		// A task runs after the turn's I/O, so all of the turn's writes are in the batch.
		if err := l.loop.Execute(l.commit); err != nil {
			go l.fail(err)
		}
	}
	return l.end()
}

// What clients call, from any loop.

// progress returns how much is durable. With a failure, no more ever will be.
func (l *appendLog) progress() (synced position, failure error) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	return l.synced, l.failure
}

// awaitSync wakes w once the log is synced up to after, or has failed.
func (l *appendLog) awaitSync(w waiter, after position) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if after <= l.synced || l.failure != nil {
		w.wake()
		return
	}
	w.after = after
	l.forSync = append(l.forSync, w)
}

// awaitRoom wakes w once a write is worth another try.
func (l *appendLog) awaitRoom(w waiter) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if !errors.Is(l.admit(), errLogBusy) {
		w.wake()
		return
	}
	l.forRoom = append(l.forRoom, w)
}

// forget drops a client that has gone, or a stalled disk would let such clients pile up.
func (l *appendLog) forget(client reactor.Handle) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	gone := func(w waiter) bool { return w.client == client }
	l.forSync, l.forRoom = slices.DeleteFunc(l.forSync, gone), slices.DeleteFunc(l.forRoom, gone)
}

// Committing, on the log's loop.

// commit writes and syncs what has gathered.
func (l *appendLog) commit() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.startBatch()
}

// startBatch needs the lock.
func (l *appendLog) startBatch() {
	l.committing, l.gathering = l.gathering, l.committing
	l.forRoom = wakeUpTo(l.synced, l.forRoom)
	if err := l.disk.WriteAt(l.committing.records, int64(l.synced), l.onWritten); err != nil {
		go l.fail(err)
	}
}

func (l *appendLog) onWritten(_ int, err error) {
	if err == nil {
		err = l.disk.SyncData(l.onSynced)
	}
	if err != nil {
		go l.fail(err)
	}
}

func (l *appendLog) onSynced(err error) {
	if err != nil {
		go l.fail(err)
		return
	}
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.synced += position(len(l.committing.records))
	l.committing = l.committing.emptied()
	if len(l.gathering.records) > 0 {
		l.startBatch() // Those who waited for room go ahead of those who have just had some.
	} else {
		l.rest()
	}
	l.forSync = wakeUpTo(l.synced, l.forSync)
}

// wakeUpTo wakes the waiters that need no more than synced, and returns the others.
func wakeUpTo(synced position, waiters []waiter) []waiter {
	for _, w := range waiters {
		if w.after <= synced {
			w.wake()
		}
	}
	return slices.DeleteFunc(waiters, func(w waiter) bool { return w.after <= synced })
}

// rest ends a series of commits. It needs the lock.
func (l *appendLog) rest() {
	l.busy = false
	if l.closed != nil {
		close(l.closed)
	}
}

// Ending, off the loops.

// fail refuses every write that is not synced, and all that follow. Trying again would be
// unsafe: after a failed sync the kernel may have dropped the data, and not say so twice.
func (l *appendLog) fail(cause error) {
	slog.Error("the log has failed, so writes are refused until a restart", "cause", cause)
	// The file comes first, or a restart could bring back a write that was refused.
	synced, _ := l.progress()
	if err := l.disk.cut(synced); err != nil {
		slog.Error("refused writes may remain in the log", "offset", synced, "cause", err)
	}
	if withPath, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = withPath.Err // The path is no business of a client's.
	}

	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.failure = refusef("MISCONF Errors writing to the AOF file: %v", cause)
	for _, e := range slices.Backward(slices.Concat(l.committing.undo, l.gathering.undo)) {
		l.store.restore(e.key, e.state)
	}
	for _, w := range slices.Concat(l.forSync, l.forRoom) {
		w.wake()
	}
	l.store.removedAt = 0
	l.committing, l.gathering, l.forSync, l.forRoom = batch{}, batch{}, nil, nil
	l.rest()
}

// close commits the writes that have been made, and lets no more begin. It must come
// before the loops shut down, since the log's loop could end ahead of a client's.
func (l *appendLog) close() {
	l.store.mu.Lock()
	l.closed = make(chan struct{})
	if !l.busy {
		l.rest()
	}
	l.store.mu.Unlock()
	<-l.closed
	l.disk.release()
}
