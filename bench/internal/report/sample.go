package report

import (
	"reflect"
	"slices"
	"time"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Sample is one server's figures for one round. What could not be measured is 0,
// and is left out of the JSON.
type Sample struct {
	Requests             float64 `json:"requests"`
	Seconds              float64 `json:"seconds"`
	RequestsPerSecond    float64 `json:"requests_per_second"`
	RequestsPerCPUSecond float64 `json:"requests_per_cpu_second,omitempty"`
	CPUPerRequest        float64 `json:"cpu_ns_per_request,omitempty"`

	Lost float64 `json:"lost,omitempty"` // Datagrams that were not answered in time.

	P50  float64 `json:"p50_ns,omitempty"`
	P99  float64 `json:"p99_ns,omitempty"`
	P999 float64 `json:"p999_ns,omitempty"`

	SelectorCallsPerRequest float64 `json:"selector_calls_per_request,omitempty"`
	TasksPerSecond          float64 `json:"tasks_per_second,omitempty"`
	Memory                  float64 `json:"resident_bytes,omitempty"`

	ServerBusy float64 `json:"server_busy,omitempty"` // CPU time over Seconds, for each loop.
	LoadBusy   float64 `json:"load_busy,omitempty"`   // The same for the load's busiest thread.
}

// SetServerCPU fills in the figures that follow from the server's CPU time. That is 0
// if the load ended before the server was scheduled, and then so are they.
func (s *Sample) SetServerCPU(used time.Duration, loops int) {
	s.RequestsPerCPUSecond = stats.Per(s.Requests, used.Seconds())
	s.CPUPerRequest = stats.Per(float64(used.Nanoseconds()), s.Requests)
	s.ServerBusy = stats.Per(used.Seconds(), s.Seconds*float64(loops))
}

func (s Sample) unmeasured() bool { return Efficiency(s) == 0 }

// NewServer sums up one or more rounds.
func NewServer(name string, rounds []Sample) Server {
	s := Server{Name: name, Rounds: rounds}
	median := reflect.ValueOf(&s.Median).Elem()
	for i := range median.NumField() {
		median.Field(i).SetFloat(stats.Median(s.Each(func(r Sample) float64 { return reflect.ValueOf(r).Field(i).Float() })))
	}
	// A 0 that stands for no measurement must not pull the median down.
	if measured := slices.DeleteFunc(s.Each(Efficiency), func(e float64) bool { return e == 0 }); len(measured) > 0 {
		s.Median.RequestsPerCPUSecond = stats.Median(measured)
	}
	return s
}

// Each returns one figure from every round.
func (s Server) Each(figure func(Sample) float64) []float64 {
	values := make([]float64, len(s.Rounds))
	for i, round := range s.Rounds {
		values[i] = figure(round)
	}
	return values
}

// Efficiency is the figure by which servers are compared.
func Efficiency(s Sample) float64 { return s.RequestsPerCPUSecond }

// Over returns the ratio of s's Efficiency to other's, round by round. It leaves out
// the rounds in which either has none, and reports whether enough were left.
func (s Server) Over(other Server) (_ stats.Interval, ok bool) {
	var a, b []float64
	for i, round := range s.Rounds {
		if !round.unmeasured() && !other.Rounds[i].unmeasured() {
			a, b = append(a, Efficiency(round)), append(b, Efficiency(other.Rounds[i]))
		}
	}
	if len(a) < stats.MinPairs {
		return stats.Interval{}, false
	}
	return stats.Ratio(a, b), true
}
