//go:build linux

package load

import (
	"context"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// longestOvertime bounds how long a run goes on to send the requests that waited at its end.
const longestOvertime = 100 * time.Millisecond

// timetable says when one worker's requests are due. The workers take its entries in turn.
type timetable struct {
	start           time.Duration
	interval        float64 // In nanoseconds.
	next, step, end int64
}

func (t *timetable) left() int64 { return max(t.end-t.next+t.step-1, 0) / t.step }

func (t *timetable) due() time.Duration { return t.start + time.Duration(float64(t.next)*t.interval) }

func (t *timetable) skip(n int64) { t.next += n * t.step }

// vacancy is room for one request.
type vacancy struct {
	client client
	since  time.Duration
}

// fixedRate sends on a timetable. A request that finds no room waits for it, and
// its latency counts from when it was due, so a stall hides nothing.
func (w *worker) fixedRate(ctx context.Context, d time.Duration) error {
	free := make(chan vacancy, len(w.senders)*w.cfg.Pipeline)
	for i := range cap(free) {
		free <- vacancy{client: w.senders[i%len(w.senders)]}
	}
	release := func(c client, room int, now time.Duration) error {
		for range room {
			free <- vacancy{c, now}
		}
		return nil
	}
	rate := w.cfg.Rate / float64(w.cfg.requestsPerSend())
	t := timetable{
		start: w.now(), interval: min(float64(time.Second)/rate, float64(d)),
		next: int64(w.number), step: int64(w.cfg.Threads), end: int64(math.Ceil(d.Seconds() * rate)),
	}
	for {
		now := w.now() // One reading, or a pause after the sends would end the run with room to spare.
		for ; len(free) > 0 && t.left() > 0 && t.due() <= now; t.skip(1) {
			v := <-free
			record(w.lateness, w.now()-max(t.due(), v.since), 1)
			if err := v.client.send(1, t.due()); err != nil {
				return err
			}
		}
		wake := t.start + d
		if t.left() > 0 && w.cfg.Overtime {
			wake += min(d, longestOvertime)
		}
		if now >= wake {
			w.abandon(&t)
			return nil
		}
		if t.left() > 0 && len(free) > 0 {
			wake = t.due()
		}
		if err := w.wakeAt(wake); err != nil {
			return err
		}
		if err := w.waitOnce(ctx, release); err != nil {
			return err
		}
	}
}

// abandon records the rest of a timetable as unsent. There can be billions, so it
// takes them in groups, each with the wait of its last.
func (w *worker) abandon(t *timetable) {
	const groups = 1000
	w.unsent += t.left() * w.cfg.requestsPerSend()
	if !w.cfg.Overtime {
		return
	}
	for now, size := w.now(), t.left()/groups+1; t.left() > 0; t.skip(1) {
		n := min(size, t.left())
		t.skip(n - 1)
		record(w.latency, now-t.due(), n*w.cfg.requestsPerSend())
	}
}

// wakeAt makes waitOnce return at that time, if nothing else has by then.
func (w *worker) wakeAt(at time.Duration) error {
	if at == w.alarm && at > w.now() {
		return nil
	}
	w.alarm = at
	return w.wakeIn(at - w.now())
}

// wakeIn may be called from any thread.
func (w *worker) wakeIn(d time.Duration) error {
	in := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(d, 1)))}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(w.timerFD, 0, &in, nil))
}
