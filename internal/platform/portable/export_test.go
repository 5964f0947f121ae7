package portable

// Read is read(2) on a descriptor.
func Read(fd int, p []byte) (int, error) {
	n, err := receive(lookUp(fd).handle, p)
	return n, failure("read", err)
}
