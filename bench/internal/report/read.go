package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Read reads what Write wrote.
func Read(from io.Reader) (*Report, error) {
	var r Report
	if err := json.NewDecoder(from).Decode(&r); err != nil {
		return nil, fmt.Errorf("not a ringbench report: %w", err)
	}
	if r.Format != Format {
		return nil, fmt.Errorf("the report has format %d, and this program reads format %d", r.Format, Format)
	}
	if len(r.Results) == 0 {
		return nil, errors.New("the report has no results")
	}
	for _, result := range r.Results {
		if len(result.Servers) == 0 || slices.ContainsFunc(result.Servers, func(s Server) bool { return len(s.Rounds) == 0 }) {
			return nil, errors.New("the report has a result without rounds")
		}
	}
	return &r, nil
}
