package conntest

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"sync"
)

// certificate is on Ed25519, whose signatures are all as long, so that a handshake
// takes the same steps in every replay.
var certificate = sync.OnceValue(func() tls.Certificate {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), new(x509.Certificate)
	template.SerialNumber = big.NewInt(1)
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
})

// SelfSigned returns new settings that serve for either end of a TLS connection.
func SelfSigned() *tls.Config {
	return &tls.Config{
		Certificates:       []tls.Certificate{certificate()},
		InsecureSkipVerify: true, //nolint:gosec // Both ends are the test's.
		CurvePreferences:   []tls.CurveID{tls.X25519},
	}
}
