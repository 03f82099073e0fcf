package kube

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/keypair"
)

var commonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// dklbHashAnnotation is dklb's note of the value that it last uploaded.
const dklbHashAnnotation = "kubernetes.dcos.io/dklb-hash"

// ErrPairChanged says that a Secret no longer holds the key pair that was
// asked for. The watch will bring what it holds now.
var ErrPairChanged = errors.New("the key pair has changed since it was logged")

var (
	errNoCertificate = errors.New("the Secret has no tls.crt; store the certificate chain under that key")
	errNoKey         = errors.New("the Secret has no tls.key; store the private key under that key")
)

// Bundle returns a Secret's chain and key as PEM, provided that they have the
// given [events.Secret.Digest].
func Bundle(secret *corev1.Secret, digest string) ([]byte, error) {
	pair, err := parsePair(secret)
	if err != nil || keypair.Digest(pair.Bundle) != digest {
		return nil, fmt.Errorf("read Secret/%s/%s: %w", secret.Namespace, secret.Name, ErrPairChanged)
	}
	return pair.Bundle, nil
}

func parsePair(secret *corev1.Secret) (*keypair.Pair, error) {
	crt, ok := secret.Data[corev1.TLSCertKey]
	if !ok {
		return nil, errNoCertificate
	}
	key, ok := secret.Data[corev1.TLSPrivateKeyKey]
	if !ok {
		return nil, errNoKey
	}
	return keypair.Parse(crt, key)
}

func describeSecret(secret *corev1.Secret) *events.Secret {
	pair, err := parsePair(secret)
	if err != nil {
		return &events.Secret{Invalid: err.Error()}
	}
	joined := slices.Concat(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	note := md5.Sum(joined)
	facts := &events.Secret{
		Digest:      keypair.Digest(pair.Bundle),
		DklbCurrent: secret.Annotations[dklbHashAnnotation] == hex.EncodeToString(note[:]),
		Subject:     text(pair.Leaf.Subject.String()),
		Issuer:      text(pair.Leaf.Issuer.String()),
		DNSNames:    texts(pair.Leaf.DNSNames),
		NotBefore:   pair.Leaf.NotBefore.UTC(),
		NotAfter:    pair.Leaf.NotAfter.UTC(),
	}
	for _, attribute := range pair.Leaf.Subject.Names { // a subject can have several
		if name, ok := attribute.Value.(string); ok && attribute.Type.Equal(commonName) && !slices.Contains(pair.Leaf.DNSNames, name) {
			facts.CommonNames = append(facts.CommonNames, text(name))
		}
	}
	if pair.Joinable {
		facts.DklbDigest = keypair.Digest(joined)
	}
	return facts
}

// pairMemo holds the descriptions from one list, by a hash of what they were
// made from. Checking every RSA key would be most of the next list's cost.
type pairMemo map[[sha256.Size]byte]*events.Secret

// reusing returns a describeSecret that fills m, from last where it can.
func (m pairMemo) reusing(last *pairMemo) func(*corev1.Secret) *events.Secret {
	return func(secret *corev1.Secret) *events.Secret {
		crt, key := secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]
		if len(crt) == 0 || len(key) == 0 {
			return describeSecret(secret)
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s%s%s", len(crt), len(key), crt, key, secret.Annotations[dklbHashAnnotation]))
		if m[sum] == nil && last != nil {
			m[sum] = (*last)[sum]
		}
		if m[sum] == nil {
			m[sum] = describeSecret(secret)
		}
		return m[sum]
	}
}
