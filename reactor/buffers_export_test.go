package reactor

// GiveBuffersBack has a simulated loop treat its spare buffers as a real one does, and
// returns how to read the peak that it has yet to give back.
func GiveBuffersBack(l *Loop) (peak func() int) {
	l.spare.kept = false
	return func() int { return l.spare.peak }
}
