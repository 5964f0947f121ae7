package report

import (
	"fmt"
	"strings"
)

// Kind says what the clients and the server do.
type Kind string

// The kinds of workload.
const (
	Echo      Kind = "echo"      // Lasting connections.
	Churn     Kind = "churn"     // Connect, echo, disconnect.
	Tasks     Kind = "tasks"     // Echo while the loops' task queues are never empty.
	TLS       Kind = "tls"       // Echo over TLS.
	HTTP      Kind = "http"      // GET of one page, on lasting connections.
	WebSocket Kind = "ws"        // Echo of binary messages.
	Relay     Kind = "relay"     // Echo by an upstream, which the server passes on.
	UDP       Kind = "udp"       // Echo of datagrams.
	Broadcast Kind = "broadcast" // Each message goes to all connections, and each delivery is a request.
	File      Kind = "file"      // Random direct reads of a file, with no clients.
	Command   Kind = "command"   // The user's own load.
)

// Workload is one point of a sweep.
type Workload struct {
	Kind     Kind    `json:"kind"`
	Conns    int     `json:"conns,omitempty"`
	Size     int     `json:"size_bytes,omitempty"` // 0 for the page of the user's own HTTP server.
	Pipeline int     `json:"pipeline,omitempty"`
	Rate     float64 `json:"rate,omitempty"`
	Loops    int     `json:"loops,omitempty"`
	FileSize int64   `json:"file_bytes,omitempty"`
	Path     string  `json:"path,omitempty"`
	Server   string  `json:"server_command,omitempty"`
	Load     string  `json:"load_command,omitempty"`
}

// String gives the like of "echo, 256 conns x 64 B", leaving out what is usual.
func (w Workload) String() string {
	parts := []string{strings.TrimSpace(string(w.Kind) + " " + w.Path), count(w.Conns, "conn")}
	if w.Size > 0 {
		parts[1] += " x " + size(w.Size)
	}
	switch {
	case w.Kind == Command:
		parts = []string{w.Load}
	case w.Kind == File:
		parts = []string{fmt.Sprintf("file, %s reads of %s, depth %d", size(w.Size), size(int(w.FileSize)), w.Pipeline)}
	case w.Pipeline > 1:
		parts = append(parts, fmt.Sprint("pipeline ", w.Pipeline))
	}
	if w.Rate > 0 {
		parts = append(parts, fmt.Sprintf("%.10g req/s", w.Rate))
	}
	if w.Loops > 1 {
		parts = append(parts, count(w.Loops, "loop"))
	}
	return strings.Join(parts, ", ")
}

func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

func size(n int) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprint(n>>20, " MiB")
	case n%(1<<10) == 0:
		return fmt.Sprint(n>>10, " KiB")
	}
	return fmt.Sprint(n, " B")
}

// Tour marks a report as a tour of the workloads, which is shown as one table.
type Tour struct {
	Skipped []Skipped `json:"skipped,omitempty"`
}

// Skipped is a workload of a tour that could not run.
type Skipped struct {
	Workload Workload `json:"workload"`
	Reason   string   `json:"reason"`
}
