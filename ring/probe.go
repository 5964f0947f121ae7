package ring

// Probe returns nil if this process can use io_uring. Otherwise the error names
// the step that failed and wraps its errno, or [errors.ErrUnsupported] on a system
// other than Linux on amd64 or arm64.
//
// Backports, seccomp and sysctls make a kernel's version meaningless, so Probe
// builds a real ring with the default Options and enters it.
func Probe() error {
	_, err := Features()
	return err
}

// Features is Probe that also lists, for people to read, the io_uring features
// that a loop would use here.
func Features() (names []string, err error) { return features() }
