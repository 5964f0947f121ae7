package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Benchstat prints every round in Go's benchmark format.
func Benchstat(w io.Writer, r *report.Report) error {
	var b strings.Builder
	m := r.Machine
	fmt.Fprintf(&b, "goos: linux\ngoarch: %s\ncpu: %s\nkernel: %s\ngo: %s\n", Plain(m.Arch), Plain(m.CPU), Plain(m.Kernel), Plain(m.Go))
	for _, result := range r.Results {
		for i, s := range result.Servers {
			name := nameSegment(s.Name)
			if i > 0 && name == nameSegment(result.Servers[0].Name) {
				name += "#2" // Or benchstat would pool the two sides.
			}
			for _, round := range s.Rounds {
				fmt.Fprintf(&b, "%s/backend=%s %.0f", benchmarkName(result.Workload), name, round.Requests)
				for _, f := range figures {
					if v := f.of(round); v > 0 {
						fmt.Fprintf(&b, " %s %s", digits(v), f.unit)
					}
				}
				b.WriteString("\n")
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func benchmarkName(w report.Workload) string {
	kind := []rune(nameSegment(cmp.Or(string(w.Kind), "unknown")))
	name := "Benchmark" + strings.ToUpper(string(kind[:1])) + string(kind[1:])
	if w.Kind == report.File {
		name += fmt.Sprintf("/size=%d/depth=%d", w.Size, w.Pipeline)
	} else if w.Kind != report.Command {
		name += fmt.Sprintf("/conns=%d/size=%d/pipeline=%d", w.Conns, w.Size, w.Pipeline)
	}
	return fmt.Sprintf("%s/loops=%d", name, w.Loops)
}

// nameSegment makes text one part of a benchmark's name, which spaces would end and slashes divide.
// It is cut short, since every round repeats it.
func nameSegment(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '/' || unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, fmt.Sprintf("%.100s", text))
}
