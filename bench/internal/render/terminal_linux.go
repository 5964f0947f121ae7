package render

import "golang.org/x/sys/unix"

// terminalWidth returns the columns of standard error, if that is a terminal.
func terminalWidth() (columns uint16, ok bool) {
	size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ)
	return size.Col, err == nil
}
