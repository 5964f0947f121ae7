//go:build linux

package load

import "time"

// SetTimeout lets a test be patient while it connects, and no longer.
func (g *Generator) SetTimeout(d time.Duration) {
	for _, w := range g.workers {
		w.cfg.Timeout = d
	}
}
