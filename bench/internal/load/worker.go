//go:build linux

package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sys/unix"
)

// longestWait bounds how late a worker notices that its context has ended.
const longestWait = 50 * time.Millisecond

// worker drives some of the clients from one thread.
type worker struct {
	*shared
	cfg         Config
	number      int
	clients     []client
	senders     []client // The last of the clients, or all: those that make requests.
	losses      losses
	relayed     map[int32]*socket // The upstream's connections, by descriptor.
	epoll       int
	timerFD     int           // A timerfd, since epoll_wait counts only milliseconds.
	alarm       time.Duration // When timerFD was last set to fire.
	ready       [256]unix.EpollEvent
	buffer      []byte // For input.
	scratch     []byte // For output.
	epoch       time.Time
	inFlight    int
	lastReplyAt time.Duration // When the server last made progress, or had no request to answer.

	latency, lateness *hdrhistogram.Histogram
	cpu               time.Duration
	unsent, lost      int64
	echoed            int64 // Bytes, as the upstream.
}

// The sources of epoll's events.
const (
	clientSource = iota
	timerSource
	listenerSource
	upstreamSource
)

// roomFunc is told that a client has had room for more requests since now.
type roomFunc func(c client, room int, now time.Duration) error

func refill(c client, room int, now time.Duration) error { return c.send(room, now) }

func leaveEmpty(client, int, time.Duration) error { return nil }

func newWorker(cfg Config, number int, s *shared) (*worker, error) {
	w := &worker{
		shared: s, cfg: cfg, number: number, relayed: map[int32]*socket{}, buffer: make([]byte, 256<<10),
		epoch: time.Now(), latency: newHistogram(), lateness: newHistogram(),
	}
	w.addClients()
	var epollErr, timerErr error
	w.epoll, epollErr = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	w.timerFD, timerErr = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	err := errors.Join(epollErr, timerErr)
	if err == nil {
		err = w.watch(w.timerFD, unix.EPOLLIN|unix.EPOLLET, timerSource, 0)
	}
	if err == nil && cfg.Protocol == Relay {
		err = w.watch(cfg.Upstream.fd, unix.EPOLLIN, listenerSource, 0)
	}
	if err != nil {
		w.close()
		return nil, fmt.Errorf("set up epoll for the load: %w", err)
	}
	return w, nil
}

// watch has epoll report fd's events, with a source and an index within that.
func (w *worker) watch(fd int, events uint32, source, index int32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Pad: source, Fd: index}))
}

func (w *worker) close() {
	for _, c := range w.clients {
		c.hangUp()
	}
	for _, s := range w.relayed {
		s.close()
	}
	_ = unix.Close(w.epoll)
	_ = unix.Close(w.timerFD)
}

func (w *worker) now() time.Duration { return time.Since(w.epoch) }

// answered returns how many of the requests in w.latency got their reply.
func (w *worker) answered() int64 {
	if w.cfg.Overtime {
		return w.latency.TotalCount() - w.lost - w.unsent
	}
	return w.latency.TotalCount() - w.lost
}

// open makes the connections. Waiting for their first replies a batch at a time
// keeps the server's listen queue from overflowing.
func (w *worker) open(ctx context.Context) error {
	const batch = 128
	for i, c := range w.clients {
		err := errors.Join(ctx.Err(), c.establish())
		if err == nil && i >= len(w.clients)-len(w.senders) {
			err = c.send(1, w.now())
		}
		if err == nil && (w.inFlight >= batch || i == len(w.clients)-1) {
			err = w.awaitFirstReplies(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitFirstReplies is drain that repeats lost datagrams until one is answered.
func (w *worker) awaitFirstReplies(ctx context.Context) (err error) {
	w.lastReplyAt = w.now()
	unanswered := func() bool { return w.cfg.Protocol == UDP && w.answered() == 0 }
	for err == nil && unanswered() {
		err = w.waitOnce(ctx, func(c client, room int, now time.Duration) error {
			if !unanswered() {
				return nil
			}
			return c.send(room, now)
		})
	}
	if err != nil {
		return err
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
	for i := 0; i < len(w.senders) && err == nil; i++ {
		err = w.senders[i].send(w.cfg.Pipeline, w.now())
	}
	for err == nil && w.now() < end {
		err = w.waitOnce(ctx, refill)
	}
	return err
}

// drain waits for every answer that is owed.
func (w *worker) drain(ctx context.Context) (err error) {
	w.lastReplyAt = w.now()
	for err == nil && w.inFlight > 0 {
		err = w.waitOnce(ctx, leaveEmpty)
	}
	return err
}

// waitOnce waits once, takes in what has arrived, and calls onRoom for each
// client that can then take more requests.
func (w *worker) waitOnce(ctx context.Context, onRoom roomFunc) error {
	n, err := unix.EpollWait(w.epoll, w.ready[:], int(longestWait.Milliseconds()))
	if errors.Is(err, unix.EINTR) {
		return ctx.Err()
	} else if err != nil {
		return os.NewSyscallError("epoll_wait", err)
	}
	for _, event := range w.ready[:n] {
		if err := w.handle(event, onRoom); err != nil {
			return err
		}
	}
	now := w.now()
	if err := w.losses.search(now, onRoom); err != nil {
		return err
	}
	if w.inFlight == 0 {
		w.lastReplyAt = now
	} else if now-w.lastReplyAt > w.cfg.Timeout {
		return fmt.Errorf("no reply for %v, with %d requests unanswered", w.cfg.Timeout, w.inFlight)
	}
	return ctx.Err()
}

func (w *worker) handle(event unix.EpollEvent, onRoom roomFunc) error {
	switch event.Pad {
	case timerSource:
		return nil
	case listenerSource:
		return w.accept()
	case upstreamSource:
		return w.echoUpstream(event.Fd, event.Events)
	}
	c := w.clients[event.Fd]
	room, err := c.serve(event.Events)
	if err != nil || room == 0 {
		return err
	}
	return onRoom(c, room, w.lastReplyAt)
}

func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // Every thread has this clock.
	return time.Duration(t.Nano())
}
