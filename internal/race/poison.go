// Package race holds the checks that only -race builds pay for.
package race

// Poison scribbles over a buffer that is being recycled. The detector cannot
// see kernel writes or reuse on one goroutine, so this makes a late use show.
func Poison(p []byte) {
	if !Enabled || len(p) == 0 {
		return
	}
	p[0] = 0xDB
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
}
