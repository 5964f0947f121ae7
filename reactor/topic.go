package reactor

type (
	groupTopics struct{}
	loopTopics  struct{}
)
