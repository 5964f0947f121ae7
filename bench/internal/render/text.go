package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	lineWidth = 80
	barWidth  = 40

	// widestColumn keeps one huge cell from padding every other row to its size.
	widestColumn = 200
)

// textPage is a page for a terminal.
type textPage struct{ strings.Builder }

// writeText writes what layOut puts on a textPage.
func writeText(w io.Writer, layOut func(page)) error {
	var p textPage
	layOut(&p)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *textPage) heading(text string) {
	p.WriteString("\n")
	p.note(text)
}

func (p *textPage) note(text string) { p.WriteString(Plain(text) + "\n") }

func (p *textPage) command(label, text string) { p.note(label + ": " + text) }

func (p *textPage) paragraph(parts ...string) {
	p.WriteString("\n")
	for _, part := range parts {
		p.WriteString(Wrap(part))
	}
}

func (p *textPage) table(caption string, rows [][]string) {
	p.WriteString("\n")
	if caption != "" {
		p.note("  " + caption)
	}
	p.WriteString(align(rows))
}

func (p *textPage) bars(caption string, labels []string, values []float64) {
	var rows [][]string
	most := slices.Max(values)
	for i, v := range values {
		bar := strings.Repeat("█", int(math.Round(barWidth*max(v, 0)/most)))
		rows = append(rows, []string{labels[i], fmt.Sprintf("%-*s", barWidth, bar), Amount(v)})
	}
	p.table(caption, rows)
}

// Columns aligns rows of tab-separated cells: the first to the left, the rest to
// the right.
func Columns(rows []string) string {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		cells[i] = strings.Split(row, "\t")
	}
	return align(cells)
}

func align(rows [][]string) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			if n := utf8.RuneCountInString(Plain(cell)); n <= widestColumn {
				widths[i] = max(widths[i], n)
			}
		}
	}
	var b strings.Builder
	for _, row := range rows {
		line := fmt.Sprintf("  %-*s", widths[0], Plain(row[0]))
		for i := 1; i < len(row); i++ {
			line += fmt.Sprintf("  %*s", widths[i], Plain(row[i]))
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// Wrap breaks a paragraph into Plain lines that fit a narrow terminal.
func Wrap(text string) string {
	var done strings.Builder
	line := ""
	for word := range strings.FieldsSeq(text) {
		word = Plain(word)
		if line != "" && len(line)+len(word) >= lineWidth {
			done.WriteString(line + "\n")
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return done.String() + line + "\n"
}
