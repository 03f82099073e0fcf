package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEveryCommonNameIsLogged(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	// Go shows only the last in Subject, and HAProxy serves them all.
	leaf := &x509.Certificate{DNSNames: []string{"shop.test"}, Subject: pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
		{Type: commonName, Value: "bank.test"}, {Type: commonName, Value: "shop.test"},
	}}}
	crt, errCrt := x509.CreateCertificate(rand.Reader, leaf, leaf, key.Public(), key)
	der, errKey := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(errCrt, errKey); err != nil {
		t.Fatal(err)
	}
	facts := describeSecret(&corev1.Secret{Data: map[string][]byte{
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: crt}),
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
	}})
	if !slices.Equal(facts.CommonNames, []string{"bank.test"}) {
		t.Errorf("the facts are %+v", facts)
	}
}
