// Package chart draws a report: a panel for each workload, a bar for each server.
package chart

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
)

const (
	columns    = 2
	panelWidth = 330 // Points, like the rest.
	barPitch   = 17
	headroom   = 52
	gap        = 14
)

var (
	ink       = color.Gray{Y: 0x22}
	peerColor = color.RGBA{R: 0xb4, G: 0xb9, B: 0xc0, A: 0xff}
	ourColors = map[string]color.Color{
		"io_uring": color.RGBA{R: 0x1f, G: 0x77, B: 0xc4, A: 0xff},
		"epoll":    color.RGBA{R: 0x7f, G: 0xbc, B: 0xea, A: 0xff},
	}
)

// Check returns an error if Save cannot draw in the format that path names.
func Check(path string) error {
	_, err := newCanvas(path, 1, 1)
	return err
}

func newCanvas(path string, width, height vg.Length) (vg.CanvasWriterTo, error) {
	canvas, err := draw.NewFormattedCanvas(width, height, strings.TrimPrefix(filepath.Ext(path), "."))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; want one of %v", path, err, draw.Formats())
	}
	return canvas, nil
}

// Save draws r into a file, in the format of its extension.
func Save(r *report.Report, path string) error {
	if len(r.Results) == 0 {
		return errors.New("the report has no results to draw")
	}
	heading, figure := "Requests per second of server CPU", report.Efficiency
	if figure(r.Results[0].Servers[0].Median) == 0 { // A report of "load" knows no CPU time.
		heading, figure = "Requests per second", func(s report.Sample) float64 { return s.RequestsPerSecond }
	}
	bars := 0
	for _, result := range r.Results {
		bars = max(bars, len(result.Servers))
	}
	tiles := draw.Tiles{
		Cols: min(columns, len(r.Results)), Rows: (len(r.Results) + columns - 1) / columns,
		PadTop: headroom, PadBottom: gap, PadLeft: gap, PadRight: gap, PadX: gap, PadY: gap,
	}
	canvas, err := newCanvas(path, columns*panelWidth, vg.Length(headroom+tiles.Rows*(bars*barPitch+2*gap+10)))
	if err != nil {
		return err
	}
	page := draw.New(canvas)
	page.SetColor(color.White) // Dark pages would swallow the text.
	page.Fill(page.Path())
	page.FillText(style(13), vg.Point{X: gap, Y: page.Max.Y - 20}, heading+" (more is better)")
	page.FillText(style(9), vg.Point{X: gap, Y: page.Max.Y - 35}, "Bars are medians; lines span the middle half of the rounds. "+render.Plain(r.Machine.String()))
	for i, result := range r.Results {
		p, err := panel(result, bars, figure)
		if err != nil {
			return err
		}
		p.Draw(tiles.At(page, i%columns, i/columns))
	}
	return cli.WriteFile(path, func(w io.Writer) error {
		_, err := canvas.WriteTo(w)
		return err
	})
}

func style(size vg.Length) text.Style {
	return text.Style{Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

// panel leaves room for that many bars, so that all panels space them alike.
func panel(r report.Result, bars int, figure func(report.Sample) float64) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.Title.TextStyle.Font = render.Plain(r.Workload.String()), 4, style(11).Font
	if r.TooShort { // Bars would suggest a winner.
		p.Title.Text += "\ntoo short to compare"
		p.HideAxes()
		return p, nil
	}
	var names []string
	var values plotter.XYLabels
	for _, s := range slices.Backward(r.Servers) { // The axis runs upwards.
		median, y := figure(s.Median), float64(len(names))
		rounds := slices.Sorted(slices.Values(s.Each(figure)))
		low, high := rounds[len(rounds)/4], rounds[len(rounds)-1-len(rounds)/4]
		bar, err := plotter.NewBarChart(plotter.Values{median}, barPitch-4)
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, y, 0, peerColor
		name := render.Plain(s.Name)
		if ours, ok := ourColors[s.Name]; ok {
			bar.Color, name = ours, "ringloop "+name
		}
		p.Add(bar, &plotter.Line{XYs: plotter.XYs{{X: low, Y: y}, {X: high, Y: y}}, LineStyle: draw.LineStyle{Color: ink, Width: 0.8}})
		names = append(names, name)
		values.XYs, values.Labels = append(values.XYs, plotter.XY{Y: y}), append(values.Labels, render.Amount(median))
	}
	for i := range values.XYs {
		values.XYs[i].X = p.X.Max
	}
	labels, err := plotter.NewLabels(values)
	if err != nil {
		return nil, err
	}
	labels.Offset = vg.Point{X: 6, Y: -3}
	for i := range labels.TextStyle {
		labels.TextStyle[i] = style(9)
	}
	p.Add(labels)
	p.NominalY(names...)
	p.HideX()
	p.X.Min, p.X.Max = 0, p.X.Max*1.08
	p.Y.Min, p.Y.Tick.Label.Font = float64(len(names)-bars), style(9).Font
	return p, nil
}
