//go:build !linux

package render

// terminalWidth finds no terminal: only measurements show progress, and they need Linux.
func terminalWidth() (columns uint16, ok bool) { return 0, false }
