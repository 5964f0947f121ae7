package render

import (
	"errors"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// The picture has a row for each workload, and in it a panel for each percentile. Sizes are in pixels.
const (
	pictureWidth = 1020
	margin       = 20
	lineHeight   = 20
	fontSize     = 13
	letterWidth  = 0.56 * fontSize // A generous mean.

	ink, faint = "#222", "#666"
)

// colours can be told apart with any common colour blindness.
var colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7"}

func colour(curve int) string { return colours[curve%len(colours)] }

// SVG draws the latency curves of a report.
func SVG(w io.Writer, r *report.Report) error {
	notes := []string{r.Machine.String()}
	if r.Unfinished != "" {
		notes = append(notes, endedEarly+r.Unfinished)
	}
	return writeSVG(w, notes, r.Results, workloadName)
}

// ComparisonSVG draws the latency curves that two reports share.
func ComparisonSVG(w io.Writer, c *report.Comparison) error {
	return writeSVG(w, slices.Concat(sources(c), c.Warnings, []string{drift}), c.Pairs, pairName)
}

// ErrNoCurves says that there is nothing for an SVG to show.
var ErrNoCurves = errors.New("no latency curves to draw; 'ringbench -latency -json' measures them")

func writeSVG(w io.Writer, notes []string, results []report.Result, name func(report.Result) string) error {
	const title = "Latency against load"
	results = slices.DeleteFunc(slices.Clone(results), func(r report.Result) bool { return len(allPoints(r)) == 0 })
	if len(results) == 0 {
		return ErrNoCurves
	}
	p := picture{bottom: margin / 2}
	p.line(margin, `font-size="18" font-weight="bold"`, title)
	for _, note := range append(notes, "Time counts from when a request was due. Bars are 95% intervals. Lower is better.") {
		p.line(margin, `fill="`+faint+`"`, note)
	}
	for _, r := range results {
		p.row(r, name(r))
	}
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" font-family="Helvetica, Arial, sans-serif" font-size="%d" fill="%s">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, pictureWidth, p.bottom+margin, fontSize, ink, title, p.String())
	return err
}

// picture is the body of an SVG, which grows downwards.
type picture struct {
	strings.Builder
	bottom float64
}

// add appends an element. Text from a report goes through text instead.
func (p *picture) add(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *picture) text(x, y float64, attributes, text string) {
	p.add(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(Plain(text)))
}

// line appends text from x on, in as many lines as it needs.
func (p *picture) line(x float64, attributes, text string) {
	const mostLines = 4
	room := int((pictureWidth - margin - x) / letterWidth)
	rest := []rune(Plain(text))
	if len(rest) > mostLines*room {
		rest = append(rest[:mostLines*room-1], '…')
	}
	for len(rest) > 0 {
		end := min(room, len(rest))
		for space := end - 1; end < len(rest) && space > room/2; space-- {
			if rest[space] == ' ' {
				end = space + 1
				break
			}
		}
		p.bottom += lineHeight
		p.text(x, p.bottom, attributes, string(rest[:end]))
		rest = rest[end:]
	}
}

func (p *picture) row(r report.Result, name string) {
	const keyWidth = 34
	p.bottom += lineHeight
	p.line(margin, `font-weight="bold"`, name)
	if r.Workload.Server != "" {
		p.line(margin, `fill="`+faint+`"`, "server: "+r.Workload.Server)
	}
	keyAt := func() point { return point{margin + 12, p.bottom + lineHeight - 4} }
	for i, curve := range r.Latency.Curves {
		at := keyAt()
		p.stroke(colour(i), `stroke-width="2"`, point{at.x - 12, at.y}, point{at.x + 12, at.y})
		p.marker(at, i, "")
		key := label(r, i, curve.Name) + held(curve, r.Latency.Budget)
		if i < len(r.Servers) && r.Servers[i].Command != "" {
			key += ": " + r.Servers[i].Command
		}
		p.line(margin+keyWidth, "", key)
	}
	for _, b := range bottlenecks {
		if b.among(allPoints(r)) {
			p.bottleneck(keyAt(), faint, b.cause)
			p.line(margin+keyWidth, `fill="`+faint+`"`, b.meaning)
		}
	}
	p.panels(r)
}

func allPoints(r report.Result) (points []report.Point) {
	if r.Latency != nil {
		for _, curve := range r.Latency.Curves {
			points = append(points, curve.Points...)
		}
	}
	return points
}
