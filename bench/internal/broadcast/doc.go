// Package broadcast compares a reactor.Topic with a goroutine and a channel for each
// subscriber on package net. It has only benchmarks:
//
//	go test ./bench/internal/broadcast -run '^$' -bench . -benchtime 15x
//
// Each server and its readers are processes of their own, on different CPUs. They need
// a little over 10,000 descriptors each.
package broadcast
