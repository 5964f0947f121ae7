package main

import (
	"flag"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
)

// onlyFor refuses a flag that was given although no chosen workload is one that uses it.
func onlyFor(f *flag.FlagSet, name string, chosen []report.Kind, users ...report.Kind) error {
	var names []string
	for _, user := range users {
		if !cli.Given(f, name) || slices.Contains(chosen, user) {
			return nil
		}
		names = append(names, string(user))
	}
	return fmt.Errorf("-%s needs -workload %s", name, strings.Join(names, " or "))
}

func checkAddress(flagName, addr string) error {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return fmt.Errorf("-%s: %w", flagName, err)
	}
	return nil
}
