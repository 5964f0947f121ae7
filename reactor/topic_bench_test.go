package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// BenchmarkIdleSubscriber reports the live heap that a connection's first subscription
// adds. One run is enough: use -benchtime 1x. Speed is measured in bench/internal/broadcast.
func BenchmarkIdleSubscriber(b *testing.B) {
	sim := reactortest.New(b, reactor.Config{})
	topic, err := sim.Loop().Group().NewTopic(reactor.TopicConfig{})
	require.NoError(b, err)
	conns := make([]*reactor.Conn, 2000)
	for i := range conns {
		conns[i] = sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{}).Conn()
	}
	before := liveHeap()
	for _, c := range conns {
		require.NoError(b, topic.Subscribe(c))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(liveHeap()-before)/float64(len(conns)), "B/conn")
}
