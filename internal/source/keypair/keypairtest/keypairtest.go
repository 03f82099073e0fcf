// Package keypairtest makes certificates and keys for tests.
package keypairtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"
)

// NotAfter is when every certificate from this package expired.
var NotAfter = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

// New returns a self-signed certificate for a host and its ECDSA key, as PEM.
func New(t testing.TB, host string) (crt, key string) {
	t.Helper()
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return For(t, host, signer)
}

// For is [New] with a given key.
func For(t testing.TB, host string, signer crypto.Signer) (crt, key string) {
	t.Helper()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: host},
		DNSNames:  []string{host},
		NotBefore: NotAfter.AddDate(-1, 0, 0),
		NotAfter:  NotAfter,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(signer)
	if err != nil {
		t.Fatal(err)
	}
	return Block("CERTIFICATE", certDER), Block("PRIVATE KEY", keyDER)
}

// Block returns one PEM block.
func Block(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
