package kube

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/keypair"
)

var commonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// dklbHashAnnotation is dklb's note of the value that it last uploaded.
const dklbHashAnnotation = "kubernetes.dcos.io/dklb-hash"

// ErrPairChanged says that a Secret no longer has the key pair that was
// asked for. The watch will bring the new one.
var ErrPairChanged = errors.New("the key pair has changed since it was logged")

var (
	errNoCertificate = errors.New("the Secret has no tls.crt; store the certificate chain under that key")
	errNoKey         = errors.New("the Secret has no tls.key; store the private key under that key")
)

// KeyPair reads a Secret afresh and returns its [Bundle].
func (c *Client) KeyPair(ctx context.Context, ref events.Ref, digest string) ([]byte, error) {
	object, err := c.fetch(ctx, ref)
	if err != nil {
		return nil, err
	}
	secret, ok := object.(*corev1.Secret)
	if !ok {
		return nil, fmt.Errorf("read %s: it no longer exists: %w", ref, ErrPairChanged)
	}
	return Bundle(secret, digest)
}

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

func secretItem(o *corev1.Secret, description *events.Secret) Item {
	item := newItem(events.KindSecret, &o.ObjectMeta)
	item.Object.Secret = description
	return item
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
		KeyType:     events.KeyType(pair.Leaf.PublicKeyAlgorithm.String()),
		NotBefore:   pair.Leaf.NotBefore.UTC(),
		NotAfter:    pair.Leaf.NotAfter.UTC(),
	}
	for _, attribute := range pair.Leaf.Subject.Names { // a subject can have several
		name, isText := attribute.Value.(string)
		isCommonName := isText && attribute.Type.Equal(commonName)
		if isCommonName && !slices.Contains(pair.Leaf.DNSNames, name) {
			facts.CommonNames = append(facts.CommonNames, text(name))
		}
	}
	if pair.Joinable {
		facts.DklbDigest = keypair.Digest(joined)
	}
	return facts
}

// secretPageSize is smaller than pageSize, since a page is in memory as a whole
// and one Secret can take a megabyte.
const secretPageSize = 200

func (c *Client) listSecrets(ctx context.Context, r Resource) (Snapshot, error) {
	pairs := pairMemo{}
	describe := pairs.reusing(c.pairs.Load())
	snapshot, err := c.listPages(ctx, r, secretPageSize, func(object runtime.Object) (Item, error) {
		secret := object.(*corev1.Secret) // the page is a SecretList
		return secretItem(secret, describe(secret)), nil
	})
	if err == nil {
		c.pairs.Store(&pairs)
	}
	return snapshot, err
}

// pairMemo has the descriptions from one list, by a hash of what they were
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
