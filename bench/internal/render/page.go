package render

import (
	"strconv"
	"strings"
	"unicode"
)

// page is where results are laid out: a terminal, or Markdown. Every argument may come from
// a file that somebody else wrote, and each page sees that it stays text.
type page interface {
	heading(text string)
	note(text string) // A line that belongs to what is above it.
	command(label, text string)
	paragraph(parts ...string)             // Each part starts a new line.
	table(caption string, rows [][]string) // The first row names the columns. The caption may be empty.
	bars(caption string, labels []string, values []float64)
}

// Plain spells out, as Go would, the characters that a terminal would obey or that XML
// forbids: controls, line breaks, and marks that turn the direction of text.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
