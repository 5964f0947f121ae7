package accept

// Budget is shared by the gates of all listeners that one group serves.
type Budget struct{}
