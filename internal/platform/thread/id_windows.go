package thread

import "golang.org/x/sys/windows"

func id() int64 { return int64(windows.GetCurrentThreadId()) }
