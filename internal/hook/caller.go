package hook

// OnIOLoop reports whether the caller is an I/O loop of any Group, and so must not wait.
var OnIOLoop func() bool
