package echo

import "os"

// notifyCount does nothing, since Windows has no signal to spare.
func notifyCount(chan<- os.Signal) {}
