package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// clearMajority is the share of rounds that must agree that a rate was kept, or that it was not.
const clearMajority = 0.8

func (b Budget) String() string {
	return fmt.Sprintf("p%v of %v", b.Percentile, time.Duration(b.Nanoseconds))
}

// Judge finds the rates that each server holds within the Budget. Of two servers, one wins
// only if it clearly holds a rate at or above one that the other clearly fails.
func (l *Latency) Judge() {
	sentences := []string{fmt.Sprintf("Budget: a %v.", l.Budget)}
	var sides []string
	for i := range l.Curves {
		c, side := &l.Curves[i], l.side(i)
		c.Held = c.within(*l.Budget)
		sides, sentences = append(sides, side), append(sentences, side+" "+c.describe(*l.Budget)+".")
	}
	if len(l.Curves) == 2 && l.Curves[0].Held != nil && l.Curves[1].Held != nil {
		switch a, b := l.Curves[0].Held, l.Curves[1].Held; {
		case a.beats(b):
			l.Verdict, sentences = AWins, append(sentences, sides[0]+" takes more load.")
		case b.beats(a):
			l.Verdict, sentences = BWins, append(sentences, sides[1]+" takes more load.")
		default:
			l.Verdict, sentences = NoDifference, append(sentences, "Neither clearly takes more load.")
		}
	}
	l.Summary = strings.Join(sentences, " ")
}

func (l *Latency) side(i int) string {
	if len(l.Curves) != 2 {
		return l.Curves[i].Name
	}
	return sideName(i, l.Curves[i].Name)
}

func (h *Held) beats(other *Held) bool { return other.High > 0 && h.Low >= other.High }

// within returns nil if no rate that the load could offer has the budget's percentile.
func (c Curve) within(b Budget) *Held {
	if !slices.ContainsFunc(c.Points, func(p Point) bool { return p.At(b.Percentile) != nil }) {
		return nil
	}
	var h Held
	for _, p := range c.Points {
		switch latency := p.At(b.Percentile); {
		case p.GaveOut == "" && latency != nil && latency.Estimate <= b.Nanoseconds:
			h.Rate, h.High = p.Rate, 0
			if latency.High <= b.Nanoseconds && p.Kept >= clearMajority {
				h.Low = p.Rate
			}
		case h.High == 0 && p.clearlyFails(b):
			h.High = p.Rate
		}
	}
	return &h
}

func (p Point) clearlyFails(b Budget) bool {
	latency := p.At(b.Percentile)
	return !p.loadAtFault(b) && (1-p.Kept >= clearMajority || latency != nil && latency.Low > b.Nanoseconds)
}

// loadAtFault reports whether the load fell behind by itself, or sent late enough to explain a miss.
func (p Point) loadAtFault(b Budget) bool {
	if p.Kept < clearMajority {
		return p.loadBound()
	}
	latency := p.At(b.Percentile)
	return latency != nil && latency.Low > b.Nanoseconds && latency.Low-p.LoadDelay.at(b.Percentile) <= b.Nanoseconds
}

func (c Curve) describe(b Budget) string {
	h := c.Held
	if h == nil {
		return "had too few requests for that percentile; raise -duration"
	}
	text := "holds " + heldRate(h.Rate)
	next := slices.IndexFunc(c.Points, func(p Point) bool { return p.Rate > h.Rate })
	switch {
	case h.Low == h.Rate:
	case h.Low > 0:
		text += " (clearly " + heldRate(h.Low) + ")"
	default:
		text += " (though none clearly)"
	}
	switch {
	case h.High > 0:
		text += " and clearly fails at " + heldRate(h.High)
	case next < 0:
		text += ", the highest rate offered"
	case c.Points[next].loadAtFault(b):
		text += ", and may hold more than the load generator can show"
	default:
		text += ", and may hold more than the noise lets it show"
	}
	if next >= 0 && c.Points[next].At(b.Percentile) == nil {
		text += "; " + heldRate(c.Points[next].Rate) + " had too few requests to tell"
	}
	if low := slices.IndexFunc(c.Points, func(p Point) bool { return p.Rate < h.Rate && p.clearlyFails(b) }); low >= 0 {
		text += "; it also fails at the lower " + heldRate(c.Points[low].Rate)
	}
	return text
}

func heldRate(rate float64) string {
	if rate == 0 {
		return "no rate"
	}
	return fmt.Sprintf("%.10g req/s", rate)
}
