// Package report defines what a run measured, and its form as JSON.
//
// Within a format version, fields may be added but never renamed, removed or
// given another meaning.
package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Format is the version of the JSON that Write writes.
const Format = 1

// Report is the outcome of one command.
type Report struct {
	Format  int       `json:"format"`
	Verdict Verdict   `json:"verdict,omitempty"` // That of the only result, if there is just one.
	Started time.Time `json:"started"`
	Machine Machine   `json:"machine"`
	Results []Result  `json:"results"`
	Tour    *Tour     `json:"tour,omitempty"`

	// Unfinished says why a sweep ended early. Results then holds the workloads that had finished.
	Unfinished string `json:"unfinished,omitempty"`
}

// Result is what one workload showed.
type Result struct {
	Workload Workload        `json:"workload"`
	Verdict  Verdict         `json:"verdict,omitempty"`
	Ratio    *stats.Interval `json:"ratio,omitempty"` // A's requests per CPU-second over B's.
	Summary  string          `json:"summary,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	TooShort bool            `json:"too_short,omitempty"` // Too little was measured to set one server against another.

	ServerCPUs []int    `json:"server_cpus,omitempty"`
	LoadCPUs   []int    `json:"load_cpus,omitempty"`
	Servers    []Server `json:"servers"` // In a comparison, A and then B.

	TaskRate *TaskRate `json:"task_rate,omitempty"`
	Latency  *Latency  `json:"latency,omitempty"`
	Gate     *Gate     `json:"gate,omitempty"`
}

// Server holds one server's figures. Rounds with the same index were measured
// together.
type Server struct {
	Name    string   `json:"name"`
	Command string   `json:"command,omitempty"` // Only where the sides are different programs,
	Backend string   `json:"backend,omitempty"` // and then this is what RINGLOOP_BACKEND named.
	Median  Sample   `json:"median"`            // Of each figure by itself.
	Rounds  []Sample `json:"rounds"`
}

// New starts a report on this machine.
func New() *Report {
	return &Report{Format: Format, Started: time.Now().UTC().Truncate(time.Second), Machine: ThisMachine()}
}

// Add appends a result.
func (r *Report) Add(result Result) {
	r.Results, r.Verdict = append(r.Results, result), ""
	if len(r.Results) == 1 {
		r.Verdict = result.Verdict
	}
}

// CutShort records why a sweep ended early. The verdict of its only result is not the sweep's.
func (r *Report) CutShort(why string) { r.Unfinished, r.Verdict = why, "" }

// Write writes r as JSON.
func (r *Report) Write(w io.Writer) error { return writeJSON(w, r) }

func writeJSON[T any](w io.Writer, value *T) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}
