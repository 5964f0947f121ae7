package reactor

// TopicMemory returns the bytes that are charged for the messages of g's topics.
func TopicMemory(g *Group) (total int) {
	for _, l := range g.loops {
		total += int(l.streams.HeldOutside.Load())
	}
	return total
}
