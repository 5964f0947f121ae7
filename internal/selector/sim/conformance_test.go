package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/conformance"
	"github.com/ringloop/ringloop/internal/selector/sim"
)

type machine struct {
	*sim.Kernel
	faults sim.Faults
	paths  int
}

func (m *machine) Listener(kind selector.Kind) (int, selector.Address) {
	if kind == selector.TCP {
		return m.Listen(sim.Loopback)
	}
	m.paths++
	return m.Listen(selector.Address{Path: fmt.Sprint("@", m.paths)})
}

// CheckFlags has nothing to check: simulated descriptors have no other mode.
func (*machine) CheckFlags(int) {}

func (m *machine) WithoutDescriptors(fn func()) {
	m.SetFaults(sim.Faults{NoDescriptors: 1})
	defer m.SetFaults(m.faults)
	fn()
}

func conform(t *testing.T, cfg sim.Config) {
	conformance.Run(t, func(t *testing.T) conformance.Machine {
		k := sim.New(cfg)
		t.Cleanup(func() { assert.NoError(t, k.Audit()) })
		return &machine{Kernel: k, faults: cfg.Faults}
	})
}

func TestConformance(t *testing.T) { conform(t, sim.Config{}) }

// The faults that break no connection stay within the contract.
func TestConformanceUnderFaults(t *testing.T) {
	conform(t, sim.Config{Buffers: 4, Seed: 1, Faults: sim.Faults{
		ShortSend: 0.3, FullSocket: 0.1, ShortReceive: 0.3, NoBuffers: 0.2,
		ShortFile: 0.3, SlowDisk: 0.01, DeclineFile: 0.3,
		Eager: 0.3, Late: 0.3, Reorder: 0.5, CancelLoses: 0.5, Signal: 0.1, ShortBatch: 0.3, Merge: 0.5, RefusedRun: 0.3,
	}})
}
