package websocket

import "github.com/ringloop/ringloop/reactor"

// Opened returns the handler of one connection whose handshake is taken as done.
func Opened(h Handler, cfg Config, client bool) (reactor.Handler, error) {
	t, err := cfg.terms()
	t.client, t.compressed = client, cfg.Compression
	return newConn(h, &t), err
}

var AnswerOffers, MeetsOffer = answerOffers, meetsOffer
