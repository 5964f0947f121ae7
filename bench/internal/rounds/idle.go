//go:build linux

package rounds

import (
	"context"

	"github.com/ringloop/ringloop/bench/internal/load"
)

// IdleMemory returns the resident bytes that each connection costs the server
// once it has echoed and gone quiet. Taking the growth from few connections to
// many leaves out the fixed costs.
func (s Server) IdleMemory(ctx context.Context, few, many int) (float64, error) {
	cfg := load.Config{Conns: many, Size: 64, Pipeline: 1}
	if err := cfg.Check(); err != nil {
		return 0, err
	}
	p, err := s.start(ctx, 1, nil)
	if err != nil {
		return 0, err
	}
	defer p.end()
	var resident [2]int64
	for i, more := range []int{few, many - few} {
		cfg.Addr, cfg.Conns = p.Addr.String(), more
		clients, err := load.Open(ctx, cfg)
		if err != nil {
			return 0, p.explain(ctx, err)
		}
		defer clients.Close()
		resident[i], err = p.Memory()
		if err != nil {
			return 0, p.explain(ctx, err)
		}
	}
	return float64(resident[1]-resident[0]) / float64(many-few), nil
}
