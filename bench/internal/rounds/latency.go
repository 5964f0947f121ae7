//go:build linux

package rounds

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

const (
	maxRates = 32

	// maxLatencyRounds bounds the histograms that are kept, one for each server, rate and round.
	maxLatencyRounds = 100

	// closedLoopParts is into how many parts a Plan's time is cut, of which the closed loop gets one.
	closedLoopParts = 4

	// shortestRateTurn is how long a rate must last for a backlog to show.
	shortestRateTurn = 25 * time.Millisecond
)

// Latency asks for latency at fixed rates, after the closed loop.
type Latency struct {
	Rates  []float64      // Nil means from light load to just past saturation.
	Budget *report.Budget // It may be nil.
}

func (p Plan) checkLatency() error {
	switch l := p.Latency; {
	case l == nil:
		return nil
	case len(l.Rates) > maxRates:
		return fmt.Errorf("-rates takes at most %d rates, not %d", maxRates, len(l.Rates))
	case p.Rounds > maxLatencyRounds:
		return fmt.Errorf("-rounds must be at most %d for latency, not %d", maxLatencyRounds, p.Rounds)
	}
	if err := CheckRate(p.Workload, slices.Max(append([]float64{1}, p.Latency.Rates...))); err != nil {
		return fmt.Errorf("cannot measure latency against load: %w", err)
	}
	return nil
}

// sharesOfSaturation lie closer together near the top, where latency turns upwards. They go
// past 1, since a server can take somewhat more at a steady rate than in a closed loop.
var sharesOfSaturation = []float64{0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 1, 1.15, 1.4}

// ratesUpTo returns rates for servers with those saturations. They suit the fastest, and
// one that is much slower adds its own.
func ratesUpTo(saturations []float64) (rates []float64) {
	fastest := slices.Max(saturations)
	for _, saturation := range saturations {
		if saturation < fastest && saturation > 0.7*fastest {
			continue
		}
		for _, share := range sharesOfSaturation {
			rate, _ := strconv.ParseFloat(strconv.FormatFloat(share*saturation, 'g', 2, 64), 64) // Two digits.
			rates = append(rates, max(rate, 1))
		}
	}
	return rates
}

// measureLatency adds the curves to the result of the closed loop, in the rest of the time.
//
// In each round a server is offered every rate, in one new order for all, before the next
// server starts. None is stopped as in the closed loop: its timers would all fall due on
// waking, so a stall that they cause would be seen either always or never.
func (r *run) measureLatency(ctx context.Context, result *report.Result) error {
	rates := r.Latency.Rates
	if rates == nil {
		var saturations []float64
		for _, s := range result.Servers {
			saturations = append(saturations, s.Median.RequestsPerSecond)
		}
		rates = ratesUpTo(saturations)
	}
	rates = slices.Compact(slices.Sorted(slices.Values(rates)))
	slots := r.Rounds * len(r.Servers) * (len(rates) + 1) // One more for the warm-up.
	slot := (r.Duration - r.Duration/closedLoopParts) / time.Duration(slots)
	turns := make([]map[float64][]report.Turn, len(r.Servers))
	for i := range turns {
		turns[i] = map[float64][]report.Turn{}
	}
	for round, order := 0, slices.Clone(rates); round < r.Rounds; round++ {
		r.Progress(r.Rounds+(closedLoopParts-1)*round, closedLoopParts*r.Rounds)
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, i := range rand.Perm(len(r.Servers)) {
			if err := r.offerEach(ctx, r.Servers[i], order, slot, turns[i]); err != nil {
				return err
			}
		}
	}
	result.Latency = &report.Latency{Budget: r.Latency.Budget}
	for i, s := range r.Servers {
		curve := report.Curve{Name: s.Name}
		for _, rate := range rates {
			curve.Points = append(curve.Points, report.NewPoint(rate, turns[i][rate]))
		}
		result.Latency.Curves = append(result.Latency.Curves, curve)
	}
	r.concludeLatency(result, slot, slots)
	return nil
}

func (r *run) concludeLatency(result *report.Result, slot time.Duration, slots int) {
	if slot < shortestRateTurn {
		enough := math.Floor(shortestRateTurn.Seconds()*float64(slots)*closedLoopParts/(closedLoopParts-1)) + 1
		r.warn(fmt.Sprintf("The run was too short to tell which rates are held: each lasted %v a round, and needs %v. Raise -duration to %.0fs or more.",
			slot.Truncate(time.Microsecond), shortestRateTurn, enough))
		return
	}
	result.WarnIfLoadGaveOut()
	if r.Latency.Budget != nil && !result.TooShort {
		result.Latency.Judge()
	}
}

// offerEach starts a server, gives each rate a slot of time, and adds to its turns.
func (r *run) offerEach(ctx context.Context, s Server, rates []float64, slot time.Duration, turns map[float64][]report.Turn) error {
	t, err := r.start(ctx, s)
	if err != nil {
		return err
	}
	defer t.end()
	if err := t.warmUp(ctx, staggered(slot)); err != nil {
		return t.explain(ctx, err)
	}
	for _, rate := range rates {
		turn, err := t.offer(ctx, rate, slot)
		if err != nil {
			return t.explain(ctx, err)
		}
		turns[rate] = append(turns[rate], turn)
	}
	return nil
}

// staggered returns a random time that is d on average. After a fixed warm-up, a stall on
// the server's timer could fall into the same unmeasured lead-in in every round.
func staggered(d time.Duration) time.Duration { return d/2 + rand.N(d+1) }

// offer measures one rate. The first tenth of the slot is left out, as it takes what
// the rate before has left behind, such as garbage.
func (t *trial) offer(ctx context.Context, rate float64, slot time.Duration) (report.Turn, error) {
	leadIn := slot / 10
	if err := t.driver.SetRate(rate); err != nil {
		return report.Turn{}, err
	}
	if err := t.driver.Run(ctx, leadIn); err != nil {
		return report.Turn{}, err
	}
	t.driver.TakeTotals()
	runtime.GC() // Or collecting the histograms would take the CPUs in the middle of the turn.
	before, err := t.CPU()
	if err != nil {
		return report.Turn{}, err
	}
	used := t.run.pinned().MeasureUse()
	if err := t.driver.Run(ctx, slot-leadIn); err != nil {
		return report.Turn{}, err
	}
	t.run.cpuStolen += used().Seconds()
	after, err := t.CPU()
	totals := t.driver.TakeTotals()
	sample := SampleOf(totals)
	sample.SetServerCPU(after-before, t.workload.Loops)
	t.run.creditCPU(sample)
	return report.Turn{
		Offered: slot - leadIn, Elapsed: totals.Elapsed,
		Answered: float64(totals.Requests), Unsent: float64(totals.Unsent), Lost: float64(totals.Lost),
		Latency: distributionOf(totals.Latency), LoadDelay: distributionOf(totals.Lateness),
		ServerBusy: sample.ServerBusy, LoadBusy: sample.LoadBusy,
	}, err
}

func distributionOf(h *hdrhistogram.Histogram) (d stats.Distribution) {
	for _, bar := range h.Distribution() {
		if bar.Count > 0 {
			d = append(d, stats.Bin{Value: float64(bar.To), Count: float64(bar.Count)})
		}
	}
	return d
}
