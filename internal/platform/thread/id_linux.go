package thread

import "golang.org/x/sys/unix"

func id() int64 { return int64(unix.Gettid()) }
