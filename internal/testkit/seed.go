package testkit

import (
	"flag"
	"testing"
)

// RunSeeded is the TestMain of a package with property tests. It fixes rapid's seed,
// which -rapid.seed still overrides.
func RunSeeded(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
