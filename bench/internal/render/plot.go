package render

import (
	"github.com/ringloop/ringloop/bench/internal/report"
)

const (
	axisWidth   = 70 // For the labels of latency, which the panels of a row share.
	panelGap    = 28
	panelWidth  = (pictureWidth - 2*margin - axisWidth - 2*panelGap - 10) / 3
	panelHeight = 260
	dodge       = 3 // Between curves at one rate, or one interval would hide the other.
)

type point struct{ x, y float64 }

// panel is the plot of one percentile.
type panel struct {
	*picture
	left, top  float64
	rate, time axis
	percentile float64
}

func (p *picture) panels(r report.Result) {
	var rates, times []float64
	for _, each := range allPoints(r) {
		rates = append(rates, each.Rate)
		for _, percentile := range percentiles {
			if t := each.At(percentile); t != nil && each.GaveOut == "" {
				times = append(times, t.Estimate, t.Low, t.High)
			} else if t != nil {
				times = append(times, t.Estimate)
			}
		}
	}
	budget := r.Latency.Budget
	if budget != nil {
		times = append(times, budget.Nanoseconds)
	}
	plot := panel{picture: p, left: margin + axisWidth, top: p.bottom + 2*lineHeight, rate: rateAxis(rates), time: logAxis(times)}
	plot.timeLabels()
	for _, plot.percentile = range percentiles {
		plot.frame()
		if budget != nil && budget.Percentile == plot.percentile {
			plot.budget(*budget)
		}
		drawn := 0
		for i, curve := range r.Latency.Curves {
			drawn += plot.curve(i, curve, dodge*(float64(i)-float64(len(r.Latency.Curves)-1)/2))
		}
		if drawn == 0 {
			p.text(plot.left+panelWidth/2, plot.top+panelHeight/2, centred, "too few requests")
		}
		plot.left += panelWidth + panelGap
	}
	p.bottom = plot.top + panelHeight + 2*lineHeight
}

const centred = `text-anchor="middle"`

func (p panel) x(rate float64) float64 { return p.left + panelWidth*p.rate.share(rate) }
func (p panel) y(time float64) float64 { return p.top + panelHeight*(1-p.time.share(time)) }

func (p panel) timeLabels() {
	p.text(-p.top-panelHeight/2, margin+4, centred+` transform="rotate(-90)"`, "latency (log scale)")
	for _, t := range p.time.ticks {
		p.text(p.left-7, p.y(t)+4, `text-anchor="end" font-size="12"`, withoutZeros(nanoseconds(t)))
	}
}

func (p panel) frame() {
	const grid = "#e4e4e4"
	bottom := p.top + panelHeight
	for _, t := range p.time.ticks {
		p.stroke(grid, "", point{p.left, p.y(t)}, point{p.left + panelWidth, p.y(t)})
	}
	for _, rate := range p.rate.ticks {
		p.stroke(grid, "", point{p.x(rate), p.top}, point{p.x(rate), bottom})
		p.text(p.x(rate), bottom+17, centred+` font-size="12"`, withoutZeros(Amount(rate)))
	}
	p.add(`<rect x="%.1f" y="%.1f" width="%d" height="%d" fill="none" stroke="#999"/>`, p.left, p.top, panelWidth, panelHeight)
	p.text(p.left+panelWidth/2, p.top-8, centred+` font-weight="bold"`, percentileName(p.percentile))
	caption := "requests offered per second"
	if p.rate.log {
		caption += " (log scale)"
	}
	p.text(p.left+panelWidth/2, bottom+37, centred, caption)
}

func (p panel) budget(b report.Budget) {
	y := p.y(b.Nanoseconds)
	p.stroke(ink, `stroke-dasharray="7 4"`, point{p.left, y}, point{p.left + panelWidth, y})
	// Curves rise, so the room is below the line's right end.
	p.text(p.left+panelWidth-5, min(y+15, p.top+panelHeight-3), `text-anchor="end" font-size="12"`, "budget "+withoutZeros(nanoseconds(b.Nanoseconds)))
}

// curve draws c, shift pixels to the right, and returns how many points it drew.
func (p panel) curve(index int, c report.Curve, shift float64) (drawn int) {
	const capWidth = 3
	var last point
	for _, each := range c.Points {
		t := each.At(p.percentile)
		if t == nil {
			continue
		}
		at, style := point{p.x(each.Rate) + shift, p.y(t.Estimate)}, `stroke-width="2"`
		if each.GaveOut != "" {
			style = `stroke-width="1.5" stroke-dasharray="2 4"`
		} else {
			low, high := p.y(t.Low), p.y(t.High)
			p.add(`<path d="M%.1f %.1fh%dm-%d 0V%.1fm-%d 0h%d" fill="none" stroke="%s"/>`,
				at.x-capWidth, low, 2*capWidth, capWidth, high, capWidth, 2*capWidth, colour(index))
		}
		if drawn > 0 {
			p.stroke(colour(index), style, last, at)
		}
		p.marker(at, index, each.GaveOut)
		last = at
		drawn++
	}
	return drawn
}

func (p *picture) stroke(colour, attributes string, from, to point) {
	p.add(`<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" %s/>`, from.x, from.y, to.x, to.y, colour, attributes)
}

// marker tells the sides apart by shape too, for a page without colour.
func (p *picture) marker(at point, curve int, cause report.Bottleneck) {
	switch {
	case cause != "":
		p.bottleneck(at, colour(curve), cause)
	case curve%2 == 0:
		p.add(`<circle cx="%.1f" cy="%.1f" r="3.2" fill="%s"/>`, at.x, at.y, colour(curve))
	default:
		p.add(`<rect x="%.1f" y="%.1f" width="5.6" height="5.6" fill="%s"/>`, at.x-2.8, at.y-2.8, colour(curve))
	}
}

func (p *picture) bottleneck(at point, colour string, cause report.Bottleneck) {
	const triangle, cross = "m0-5l5 9h-10z", "m-4-4l8 8m0-8l-8 8"
	shape := triangle
	if cause == report.LoadGaveOut {
		shape = cross
	}
	p.add(`<path d="M%.1f %.1f%s" fill="#fff" stroke="%s" stroke-width="1.6"/>`, at.x, at.y, shape, colour)
}
