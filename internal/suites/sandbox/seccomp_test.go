//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
)

func canFilter() error {
	action := uint32(unix.SECCOMP_RET_ERRNO)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// filter has every thread of this process meet a system call with action.
func filter(t *testing.T, call, action uint32, flags uintptr) (result uintptr) {
	t.Helper()
	return install(t, flags, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // The call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: action},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
}

// refuseSubmissions makes io_uring_enter fail whenever it is to submit exactly n requests.
func refuseSubmissions(t *testing.T, n uint32, errno unix.Errno) {
	t.Helper()
	install(t, 0, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_IO_URING_ENTER, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 24}, // The call's second argument.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: n, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
}

func install(t *testing.T, flags uintptr, code []unix.SockFilter) (result uintptr) {
	t.Helper()
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	flags |= unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH

	runtime.LockOSThread() // What lets a user other than root add a filter is set on one thread.
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		testkit.Unavailable(t, fmt.Errorf("add a seccomp filter: %w", errno))
	}
	return result
}

// refuse makes a system call fail from now on.
func refuse(t *testing.T, call uint32, errno unix.Errno) {
	t.Helper()
	filter(t, call, unix.SECCOMP_RET_ERRNO|uint32(errno), 0)
}

// refuseOnce makes only the nth use of a system call fail. A filter cannot count,
// so it asks a goroutine, which lasts as long as the process.
func refuseOnce(t *testing.T, call uint32, nth int, errno unix.Errno) {
	t.Helper()
	listener := filter(t, call, unix.SECCOMP_RET_USER_NOTIF,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	ioctl := func(request uintptr, arg unsafe.Pointer) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(arg))
		return errno == 0
	}
	go func() {
		for answered := 0; ; {
			var question struct { // struct seccomp_notif
				id uint64
				_  [72]byte
			}
			if !ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&question)) {
				continue // A signal, here or to the caller, who will ask again.
			}
			answer := struct { // struct seccomp_notif_resp
				id, _ uint64
				errno int32
				flags uint32
			}{id: question.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			if answered+1 == nth {
				answer.errno, answer.flags = -int32(errno), 0
			}
			if ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)) {
				answered++
			}
		}
	}()
}
