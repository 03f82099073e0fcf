package keypair

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

// These are what OpenSSL loads at security level 2, the default of many builds.
// Which level an Edge-LB has cannot be asked, and refusing a pair here harms only
// its own hosts.
const minRSABits = 2048

var loadableSignatures = []x509.SignatureAlgorithm{
	x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA,
	x509.SHA256WithRSAPSS, x509.SHA384WithRSAPSS, x509.SHA512WithRSAPSS,
	x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512,
}

// checkAlgorithms returns an error unless HAProxy is known to load a certificate
// with this key and signature. The error reads on from the certificate's name.
func checkAlgorithms(cert *x509.Certificate) error {
	switch key := cert.PublicKey.(type) {
	case *ecdsa.PublicKey: // Go parses only the NIST curves, which all load
	case *rsa.PublicKey:
		if key.N.BitLen() < minRSABits {
			return fmt.Errorf("has an RSA key of fewer than %d bits; issue one with a longer key", minRSABits)
		}
	default:
		return errors.New("has a key that is neither RSA nor ECDSA, so not every Edge-LB can load it; issue one of those")
	}
	if slices.Contains(loadableSignatures, cert.SignatureAlgorithm) || isRoot(cert) {
		return nil
	}
	algorithm := cert.SignatureAlgorithm.String()
	if cert.SignatureAlgorithm == x509.UnknownSignatureAlgorithm {
		algorithm = "an unusual algorithm"
	}
	return fmt.Errorf("is signed with %s, which HAProxy may refuse; have it issued with SHA-256, and RSA or ECDSA", algorithm)
}

// isRoot reports whether every release of OpenSSL takes a certificate for
// self-signed, and so does not judge its signature.
func isRoot(cert *x509.Certificate) bool {
	maySign := cert.KeyUsage == 0 || cert.KeyUsage&x509.KeyUsageCertSign != 0
	if !maySign || !bytes.Equal(cert.RawIssuer, cert.RawSubject) || namesOtherAuthority(cert) {
		return false
	}
	return cert.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}

var authorityKeyID = asn1.ObjectIdentifier{2, 5, 29, 35}

// namesOtherAuthority reports whether a certificate's authority key identifier
// points to another certificate than itself.
func namesOtherAuthority(cert *x509.Certificate) bool {
	for _, extension := range cert.Extensions {
		if !extension.Id.Equal(authorityKeyID) {
			continue
		}
		var authority struct {
			Key    []byte        `asn1:"optional,tag:0"`
			Names  asn1.RawValue `asn1:"optional,tag:1"`
			Serial *big.Int      `asn1:"optional,tag:2"`
		}
		_, err := asn1.Unmarshal(extension.Value, &authority)
		otherKey := authority.Key != nil && !bytes.Equal(authority.Key, cert.SubjectKeyId)
		otherName := len(authority.Names.Bytes) > 0 && !bytes.Equal(directoryName(authority.Names.Bytes), cert.RawIssuer)
		otherSerial := authority.Serial != nil && authority.Serial.Cmp(cert.SerialNumber) != 0
		return err != nil || otherKey || otherName || otherSerial
	}
	return false
}

// directoryName returns the content of the first of some X.509 general names.
func directoryName(names []byte) []byte {
	var first asn1.RawValue
	_, _ = asn1.Unmarshal(names, &first) // a damaged name is nobody's
	return first.Bytes
}
