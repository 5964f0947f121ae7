// Package supported stops a build for any system but Linux on amd64 or arm64.
//
// The project's lowest packages import it. Nothing that depends on them is then
// compiled, so one line appears in place of pages of undefined system calls.
package supported
