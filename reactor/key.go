package reactor

// Key names a value of type T that each connection can have, whichever layers and handlers
// it goes through. The zero value is ready, and a Key is its address, so it must not be copied:
//
//	var userName reactor.Key[string]
//
// Its methods belong to the connection's loop. A value is still there in OnClose. Finding
// one takes time in proportion to the number of keys that are set on that connection.
type Key[T any] struct {
	_ noCopy
	_ byte // Variables of size zero may share an address.
}

// Get returns c's value, or the zero value if it has none.
func (k *Key[T]) Get(c *Conn) (value T) {
	c.own("Key.Get")
	if found := k.find(c); found != nil {
		return found.value
	}
	return value
}

// Set gives c a value. Only the first call for a connection allocates.
func (k *Key[T]) Set(c *Conn, value T) {
	c.own("Key.Set")
	if found := k.find(c); found != nil {
		found.value = value
		return
	}
	n := c.ensureNotes()
	n.values = &keyedList{&keyed[T]{k, value}, n.values}
}

type keyed[T any] struct {
	key   *Key[T]
	value T
}

// keyedList takes a third of the room that a slice would in notes.
type keyedList struct {
	first any // A *keyed, of its Key's type.
	rest  *keyedList
}

func (k *Key[T]) find(c *Conn) *keyed[T] {
	if n := c.notes.Load(); n != nil {
		for list := n.values; list != nil; list = list.rest {
			if found, ok := list.first.(*keyed[T]); ok && found.key == k {
				return found
			}
		}
	}
	return nil
}

// noCopy makes go vet report a copy.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
