//go:build linux

package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sys/unix"
)

// longestWait bounds how late a worker notices that its context has ended.
const longestWait = 50 * time.Millisecond

// worker drives some of the connections from one thread.
type worker struct {
	cfg         Config
	id          int
	addr        *net.TCPAddr
	text        text
	conns       []conn
	epoll       int
	timerFD     int           // A timerfd, since epoll_wait counts only milliseconds.
	alarm       time.Duration // When timerFD was last set to fire.
	ready       [256]unix.EpollEvent
	buffer      []byte
	epoch       time.Time
	inFlight    int
	lastReplyAt time.Duration // When the server last replied, or had no request to answer.

	latency, lateness *hdrhistogram.Histogram
	cpu               time.Duration
	unsent            int64
}

const timerIndex = -1

func newWorker(cfg Config, id int, addr *net.TCPAddr, text text) (*worker, error) {
	w := &worker{cfg: cfg, id: id, addr: addr, text: text, buffer: make([]byte, 256<<10), epoch: time.Now(), latency: newHistogram(), lateness: newHistogram()}
	for id := id; id < cfg.Conns; id += cfg.Threads {
		w.conns = append(w.conns, conn{id: id, index: int32(len(w.conns)), sentAt: make([]time.Duration, cfg.Pipeline)})
	}
	var epollErr, timerErr error
	w.epoll, epollErr = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	w.timerFD, timerErr = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	err := errors.Join(epollErr, timerErr)
	if err == nil {
		err = unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, w.timerFD, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: timerIndex})
	}
	if err != nil {
		w.close()
		return nil, fmt.Errorf("set up epoll for the load: %w", err)
	}
	return w, nil
}

func (w *worker) close() {
	for i := range w.conns {
		w.conns[i].hangUp()
	}
	_ = unix.Close(w.epoll)
	_ = unix.Close(w.timerFD)
}

func (w *worker) now() time.Duration { return time.Since(w.epoch) }

// open makes the connections. Waiting for their first echoes a batch at a time
// keeps the server's listen queue from overflowing.
func (w *worker) open(ctx context.Context) error {
	const batch = 128
	for i := range w.conns {
		c := &w.conns[i]
		if err := errors.Join(ctx.Err(), w.establish(c)); err != nil {
			return err
		}
		if err := w.send(c, 1, w.now()); err != nil {
			return err
		}
		if w.inFlight == batch {
			if err := w.drain(ctx); err != nil {
				return err
			}
		}
	}
	return w.drain(ctx)
}

func (w *worker) run(ctx context.Context, d time.Duration) error {
	before := threadCPU()
	defer func() { w.cpu += threadCPU() - before }()
	sendFor := w.closedLoop
	if w.cfg.Rate > 0 {
		sendFor = w.fixedRate
	}
	w.lastReplyAt = w.now()
	if err := sendFor(ctx, d); err != nil {
		return err
	}
	return w.drain(ctx)
}

// closedLoop keeps every connection's pipeline full.
func (w *worker) closedLoop(ctx context.Context, d time.Duration) (err error) {
	end := w.now() + d
	for i := 0; i < len(w.conns) && err == nil; i++ {
		err = w.send(&w.conns[i], w.cfg.Pipeline, w.now())
	}
	for err == nil && w.now() < end {
		err = w.waitOnce(ctx, func(c *conn, room int) error { return w.send(c, room, w.lastReplyAt) })
	}
	return err
}

// drain waits for every answer that is owed.
func (w *worker) drain(ctx context.Context) (err error) {
	w.lastReplyAt = w.now()
	for err == nil && w.inFlight > 0 {
		err = w.waitOnce(ctx, func(*conn, int) error { return nil })
	}
	return err
}

// waitOnce waits once, takes in what has arrived, and calls onRoom for each
// connection that can then take more requests.
func (w *worker) waitOnce(ctx context.Context, onRoom func(c *conn, room int) error) error {
	n, err := unix.EpollWait(w.epoll, w.ready[:], int(longestWait.Milliseconds()))
	if errors.Is(err, unix.EINTR) {
		return ctx.Err()
	} else if err != nil {
		return os.NewSyscallError("epoll_wait", err)
	}
	for _, event := range w.ready[:n] {
		if event.Fd == timerIndex {
			continue
		}
		c := &w.conns[event.Fd]
		if err := w.serve(c, event.Events); err != nil {
			return err
		}
		w.lastReplyAt = w.now()
		if room := w.collect(c, w.lastReplyAt); room > 0 {
			if err := onRoom(c, room); err != nil {
				return err
			}
		}
	}
	if now := w.now(); w.inFlight == 0 {
		w.lastReplyAt = now
	} else if now-w.lastReplyAt > w.cfg.Timeout {
		return fmt.Errorf("no echo for %v, with %d requests unanswered", w.cfg.Timeout, w.inFlight)
	}
	return ctx.Err()
}

func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // Every thread has this clock.
	return time.Duration(t.Nano())
}
