package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Benchstat prints every round in Go's benchmark format.
func Benchstat(w io.Writer, r *report.Report) error {
	var b strings.Builder
	m := r.Machine
	fmt.Fprintf(&b, "goos: linux\ngoarch: %s\ncpu: %s\nkernel: %s\ngo: %s\n", m.Arch, m.CPU, m.Kernel, m.Go)
	for _, result := range r.Results {
		for i, s := range result.Servers {
			name := s.Name
			if i > 0 && name == result.Servers[0].Name {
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
	name := "Benchmark" + strings.ToUpper(string(w.Kind[:1])) + string(w.Kind[1:])
	if w.Kind == report.File {
		name += fmt.Sprintf("/size=%d/depth=%d", w.Size, w.Pipeline)
	} else if w.Kind != report.Command {
		name += fmt.Sprintf("/conns=%d/size=%d/pipeline=%d", w.Conns, w.Size, w.Pipeline)
	}
	return fmt.Sprintf("%s/loops=%d", name, w.Loops)
}
