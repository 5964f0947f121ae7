package reactor_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// protocolTeller tells each client what the handshake has settled on.
type protocolTeller struct{ reactor.BaseHandler }

func (protocolTeller) OnOpen(c *reactor.Conn) {
	state, _ := c.TLS()
	_, _ = fmt.Fprint(c, tls.VersionName(state.Version), ", ", state.NegotiatedProtocol)
	_ = c.Close()
}

func ExampleConn_TLS() {
	g, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	cert, roots := throwawayCertificate("example.test") // A real server calls tls.LoadX509KeyPair.
	var cfg reactor.ListenConfig
	cfg.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"greeting"}}
	ln, err := g.Listen("tcp", "127.0.0.1:0", protocolTeller{}, cfg)
	if err != nil {
		log.Fatal(err)
	}

	client, err := tls.Dial("tcp", ln.Addr().String(), &tls.Config{RootCAs: roots, ServerName: "example.test", NextProtos: []string{"greeting"}})
	if err != nil {
		log.Fatal(err)
	}
	greeting, err := io.ReadAll(client)
	_, _ = client.Close(), g.Close()
	fmt.Println(string(greeting), err)
	// Output: TLS 1.3, greeting <nil>
}

func throwawayCertificate(name string) (tls.Certificate, *x509.CertPool) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		log.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, roots
}
