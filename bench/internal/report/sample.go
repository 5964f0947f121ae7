package report

import (
	"reflect"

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

	P50  float64 `json:"p50_ns,omitempty"`
	P99  float64 `json:"p99_ns,omitempty"`
	P999 float64 `json:"p999_ns,omitempty"`

	SelectorCallsPerRequest float64 `json:"selector_calls_per_request,omitempty"`
	TasksPerSecond          float64 `json:"tasks_per_second,omitempty"`
	Memory                  float64 `json:"resident_bytes,omitempty"`

	ServerBusy float64 `json:"server_busy,omitempty"` // CPU time over Seconds, for each loop.
	LoadBusy   float64 `json:"load_busy,omitempty"`   // The same for the load's busiest thread.
}

// NewServer sums up one or more rounds.
func NewServer(name string, rounds []Sample) Server {
	s := Server{Name: name, Rounds: rounds}
	median := reflect.ValueOf(&s.Median).Elem()
	for i := range median.NumField() {
		median.Field(i).SetFloat(stats.Median(s.Each(func(r Sample) float64 { return reflect.ValueOf(r).Field(i).Float() })))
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

// Over returns the ratio of s's Efficiency to other's, round by round.
func (s Server) Over(other Server) stats.Interval {
	return stats.Ratio(s.Each(Efficiency), other.Each(Efficiency))
}
