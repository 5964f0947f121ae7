// Package standin makes the socket that netconn lends to the function of RawConn.Read or Write.
// On the connection's own socket, that function would take bytes from the loop or overtake them.
package standin

// MaxWrite is the most that a Pair takes at once after LimitWrites.
const MaxWrite = 128 << 10

// Pair is two connected Unix sockets, one of which is lent.
type Pair struct {
	lent, own int
	shown     int
}

// Lent returns the descriptor to lend.
func (s *Pair) Lent() uintptr { return uintptr(s.lent) }
