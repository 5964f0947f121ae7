package cli

import "context"

// Interruptibly returns the error of work, or returns without it when ctx ends. It is for
// work that may block, as on standard input, in a program that then exits.
func Interruptibly(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
