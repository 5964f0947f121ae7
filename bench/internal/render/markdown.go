package render

import (
	"io"
	"regexp"
	"strings"
)

// markdownPage is a page in GitHub's Markdown.
//
// Whatever could be markup goes into a code span. Backslashes would not do: GitHub finds
// mentions, references and emoji after it has taken them out.
type markdownPage struct{ strings.Builder }

// writeMarkdown writes what layOut puts on a markdownPage.
func writeMarkdown(w io.Writer, layOut func(page)) error {
	var p markdownPage
	layOut(&p)
	_, err := io.WriteString(w, strings.TrimPrefix(p.String(), "\n"))
	return err
}

func (p *markdownPage) block(markdown string) { p.WriteString("\n" + markdown + "\n") }

func (p *markdownPage) heading(text string) { p.block("### " + inline(text)) }

func (p *markdownPage) note(text string) {
	line := inline(text)
	if marker := blockMarker.FindStringIndex(line); marker != nil {
		line = line[:marker[1]-1] + `\` + line[marker[1]-1:]
	}
	p.block(line)
}

func (p *markdownPage) command(label, text string) {
	p.block(inline(label) + ": " + codeSpan(Plain(text)))
}

func (p *markdownPage) paragraph(parts ...string) {
	for _, part := range parts {
		p.note(strings.Join(strings.Fields(part), " "))
	}
}

func (p *markdownPage) table(caption string, rows [][]string) {
	if caption != "" {
		p.note(caption)
	}
	p.WriteString("\n")
	for i, row := range rows {
		for _, cell := range row {
			// A table is cut into cells before its code spans are found.
			p.WriteString("| " + strings.ReplaceAll(inline(cell), "|", `\|`) + " ")
		}
		p.WriteString("|\n")
		if i == 0 {
			p.WriteString("|:--|" + strings.Repeat("--:|", len(row)-1) + "\n")
		}
	}
}

func (p *markdownPage) bars(caption string, labels []string, values []float64) {
	rows := [][]string{{"", caption}}
	for i, v := range values {
		rows = append(rows, []string{labels[i], Amount(v)})
	}
	p.table("", rows)
}

var (
	// harmless matches a word that is no markup. An underscore is none between letters.
	harmless = regexp.MustCompile(`^(?:[a-zA-Z0-9]+(?:_[a-zA-Z0-9]+)*|[-+=.,;%()'"/?]|[^\x00-\x7f])*:?$`)

	// autolink matches what GitHub links though it is made of harmless characters.
	autolink = regexp.MustCompile(`(?i)www\.|gh-\d`)

	// blockMarker matches the start of a line up to the character that would make it a list or a rule.
	blockMarker = regexp.MustCompile(`^(?:[-+=]|\d+[.)])`)
)

// inline returns Markdown that shows text as it is, on one line.
func inline(text string) string {
	words := strings.FieldsFunc(Plain(text), func(r rune) bool { return r == ' ' })
	for i, word := range words {
		if !harmless.MatchString(word) || autolink.MatchString(word) {
			words[i] = codeSpan(word)
		}
	}
	return strings.Join(words, " ")
}

func codeSpan(text string) string {
	// Parsers give up on a very long fence, so long runs of backticks are spelled out.
	const longRun = 16
	text = strings.ReplaceAll(text, strings.Repeat("`", longRun), strings.Repeat(`\x60`, longRun))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
