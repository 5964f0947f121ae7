package portable

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// seamErrnos has the errno that Linux gives where Windows gives the key.
var seamErrnos = map[syscall.Errno]syscall.Errno{
	windows.WSAEWOULDBLOCK:   syscall.EAGAIN,
	windows.WSAECONNRESET:    syscall.ECONNRESET,
	windows.WSAECONNABORTED:  syscall.ECONNRESET,
	windows.WSAENETRESET:     syscall.ECONNRESET,
	windows.WSAESHUTDOWN:     syscall.EPIPE,
	windows.WSAENOTCONN:      syscall.ENOTCONN,
	windows.WSAECONNREFUSED:  syscall.ECONNREFUSED,
	windows.WSAETIMEDOUT:     syscall.ETIMEDOUT,
	windows.WSAENETDOWN:      syscall.ENETDOWN,
	windows.WSAENETUNREACH:   syscall.ENETUNREACH,
	windows.WSAEHOSTDOWN:     syscall.EHOSTDOWN,
	windows.WSAEHOSTUNREACH:  syscall.EHOSTUNREACH,
	windows.WSAEADDRINUSE:    syscall.EADDRINUSE,
	windows.WSAEADDRNOTAVAIL: syscall.EADDRNOTAVAIL,
	windows.WSAEAFNOSUPPORT:  syscall.EAFNOSUPPORT,
	windows.WSAEACCES:        syscall.EACCES,
	windows.WSAEINVAL:        syscall.EINVAL,
	windows.WSAEMSGSIZE:      syscall.EMSGSIZE,
	windows.WSAEMFILE:        syscall.EMFILE,
	windows.WSAENOBUFS:       syscall.ENOBUFS,

	// An overlapped call, such as package net's to connect or accept, has other numbers.
	windows.ERROR_NETNAME_DELETED:     syscall.ECONNRESET,
	windows.ERROR_CONNECTION_ABORTED:  syscall.ECONNABORTED,
	windows.ERROR_CONNECTION_REFUSED:  syscall.ECONNREFUSED,
	windows.ERROR_PORT_UNREACHABLE:    syscall.ECONNREFUSED,
	windows.ERROR_SEM_TIMEOUT:         syscall.ETIMEDOUT,
	windows.ERROR_NETWORK_UNREACHABLE: syscall.ENETUNREACH,
	windows.ERROR_HOST_UNREACHABLE:    syscall.EHOSTUNREACH,
}

// seamErrno returns the errno that code above the seam tests for.
func seamErrno(errno syscall.Errno) syscall.Errno {
	if known, ok := seamErrnos[errno]; ok {
		return known
	}
	return errno
}
