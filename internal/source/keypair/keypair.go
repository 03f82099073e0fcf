// Package keypair checks a certificate chain and its private key, and puts
// them in the one form that HAProxy is sure to load. A single pair that
// HAProxy refuses stops a whole pool from reloading.
//
// No error of this package quotes what it was given.
package keypair

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
)

// Pair is a chain with the key that fits its first certificate. It may have
// expired.
type Pair struct {
	// Bundle is the chain, then the key, as PEM with nothing around it.
	Bundle []byte
	// Leaf is the server's certificate.
	Leaf *x509.Certificate
	// Joinable says that HAProxy could also load the two inputs as they were
	// given, one directly after the other.
	Joinable bool
}

// Digest returns the hex SHA-256 of data.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Parse checks the values of a Secret's tls.crt and tls.key. Either may hold
// both the chain and the key.
func Parse(crt, key []byte) (*Pair, error) {
	crtBlocks, err := readBlocks("tls.crt", crt)
	if err != nil {
		return nil, err
	}
	keyBlocks, err := readBlocks("tls.key", key)
	if err != nil {
		return nil, err
	}
	chain, err := parseChain(slices.Concat(crtBlocks, keyBlocks))
	if err != nil {
		return nil, err
	}
	keyBlock, err := fittingKey(slices.Concat(keyBlocks, crtBlocks), chain)
	if err != nil {
		return nil, err
	}
	var bundle []byte
	for _, cert := range chain {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: certificateType, Bytes: cert.Raw})...)
	}
	return &Pair{
		Bundle:   append(bundle, pem.EncodeToMemory(keyBlock)...),
		Leaf:     chain[0],
		Joinable: loadable(slices.Concat(crt, key), chain[0], keyBlock),
	}, nil
}

// parseChain returns the certificates in their order, each once.
func parseChain(blocks []*pem.Block) ([]*x509.Certificate, error) {
	var chain []*x509.Certificate
	seen := map[string]bool{}
	for _, block := range blocks {
		if !isCertificate(block) || seen[string(block.Bytes)] {
			continue
		}
		seen[string(block.Bytes)] = true
		n := len(chain) + 1
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d of the chain is not valid X.509; replace it", n)
		}
		if err := checkAlgorithms(cert); err != nil {
			return nil, fmt.Errorf("certificate %d of the chain %w", n, err)
		}
		chain = append(chain, cert)
	}
	if len(chain) == 0 {
		return nil, errors.New("tls.crt holds no PEM certificate; store the chain as PEM, encoded in base64 just once")
	}
	return chain, nil
}

// fittingKey returns the first key that belongs to the chain's first
// certificate or, if there is none, what is wrong with the first key.
func fittingKey(blocks []*pem.Block, chain []*x509.Certificate) (*pem.Block, error) {
	var first error
	for _, block := range blocks {
		if !isKey(block) {
			continue
		}
		clean, err := fit(block, chain)
		if err == nil {
			return clean, nil
		}
		if first == nil {
			first = err
		}
	}
	if first == nil {
		first = errors.New("tls.key holds no PEM private key; store the key as PEM, encoded in base64 just once")
	}
	return nil, first
}

func fit(block *pem.Block, chain []*x509.Certificate) (*pem.Block, error) {
	if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
		return nil, errors.New(`the private key is encrypted; remove its passphrase with "openssl pkey"`)
	}
	key, label := parseKey(block.Bytes)
	if key == nil {
		return nil, errors.New("the private key is damaged, or is not PKCS #1, PKCS #8 or SEC 1; export it again")
	}
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	switch i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) }); {
	case i < 0:
		return nil, errors.New("the private key does not fit the certificate; store the key that it was issued for")
	case i > 0:
		return nil, fmt.Errorf("the private key fits certificate %d of the chain; put the server's certificate first", i+1)
	}
	return &pem.Block{Type: label, Bytes: block.Bytes}, nil
}

// parseKey returns a key and the PEM label for its format. It goes by content,
// because a wrong label is common and OpenSSL trusts it.
func parseKey(der []byte) (crypto.Signer, string) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		signer, _ := key.(crypto.Signer)
		return signer, "PRIVATE KEY"
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, "RSA PRIVATE KEY"
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, "EC PRIVATE KEY"
	}
	return nil, ""
}

// loadable reports whether OpenSSL, which takes the first block of each type,
// would find leaf and key in data.
func loadable(data []byte, leaf *x509.Certificate, key *pem.Block) bool {
	blocks, whole := decodeBlocks(data)
	c := slices.IndexFunc(blocks, isCertificate)
	k := slices.IndexFunc(blocks, isKey)
	if !whole || blankLineInBlock.Match(data) || c < 0 || k < 0 {
		return false
	}
	sameKey := blocks[k].Type == key.Type && bytes.Equal(blocks[k].Bytes, key.Bytes)
	return sameKey && bytes.Equal(blocks[c].Bytes, leaf.Raw)
}
