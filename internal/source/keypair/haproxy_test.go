package keypair_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
	"github.com/edgesync/edgesync/internal/source/keypair"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// haproxyLoads has HAProxy check a configuration that serves this file. It opens
// no port.
func haproxyLoads(t *testing.T, file string) (output string, ok bool) {
	t.Helper()
	dir := t.TempDir()
	config := "frontend f\n  timeout client 1s\n  bind 127.0.0.1:1 ssl crt pair.pem\n"
	for name, text := range map[string]string{"pair.pem": file, "haproxy.cfg": config} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(toolstest.Require(t, tools.HAProxy), "-c", "-f", "haproxy.cfg")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

// issued is a certificate, as PEM too, and its key.
type issued struct {
	cert     *x509.Certificate
	signer   crypto.Signer
	crt, key string
}

// issue makes a self-signed certificate if there is no issuer.
func issue(t *testing.T, name string, signer crypto.Signer, issuer *issued, algorithm x509.SignatureAlgorithm) *issued {
	t.Helper()
	i := &issued{signer: signer, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: keypairtest.NotAfter, SignatureAlgorithm: algorithm, IsCA: true, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = i
	}
	der, err := x509.CreateCertificate(rand.Reader, i.cert, issuer.cert, signer.Public(), issuer.signer)
	if err != nil {
		t.Fatal(err)
	}
	i.crt = keypairtest.Block("CERTIFICATE", der)
	_, i.key = keypairtest.For(t, name, signer)
	return i
}

// signedWithPSSAndSHA1 returns a certificate that was signed with RSA and
// SHA-256, with a label that Go cannot write: RSA-PSS with no parameters, which
// means SHA-1. Loading a certificate does not check the signature itself.
func signedWithPSSAndSHA1(i *issued) string {
	const pkcs1 = "\x2a\x86\x48\x86\xf7\x0d\x01\x01"
	block, _ := pem.Decode([]byte(i.crt))
	der := strings.ReplaceAll(string(block.Bytes), pkcs1+"\x0b\x05\x00", pkcs1+"\x0a\x30\x00")
	return keypairtest.Block("CERTIFICATE", []byte(der))
}

func TestHAProxyLoadsWhateverParseAccepts(t *testing.T) {
	toolstest.Require(t, tools.HAProxy)
	generated := func(key crypto.Signer, err error) crypto.Signer {
		if err != nil {
			t.Fatal(err)
		}
		return key
	}
	onCurve := func(curve elliptic.Curve) *issued {
		return issue(t, "ec.test", generated(ecdsa.GenerateKey(curve, rand.Reader)), nil, 0)
	}
	strong, weak := generated(rsa.GenerateKey(rand.Reader, 2048)), generated(rsa.GenerateKey(rand.Reader, 1024))
	ec, p224, p384, p521 := onCurve(elliptic.P256()), onCurve(elliptic.P224()), onCurve(elliptic.P384()), onCurve(elliptic.P521())
	root, weakRoot := issue(t, "root", strong, nil, x509.SHA1WithRSA), issue(t, "weak root", weak, nil, 0)
	sha1CA := issue(t, "SHA-1 intermediate", p384.signer, root, x509.SHA1WithRSA)
	leaf, sha1Leaf := issue(t, "leaf.test", ec.signer, root, 0), issue(t, "leaf.test", ec.signer, root, x509.SHA1WithRSA)
	ca := issue(t, "intermediate", p384.signer, root, 0)
	edwardsCA := issue(t, "Ed25519", ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), root, 0)
	namesake := issue(t, "root", ec.signer, root, x509.SHA1WithRSA)
	rekeyed := &issued{signer: strong, cert: new(*root.cert)}
	rekeyed.cert.AuthorityKeyId = []byte("another key")
	rekeyedDER, err := x509.CreateCertificate(rand.Reader, rekeyed.cert, rekeyed.cert, strong.Public(), strong)
	if err != nil {
		t.Fatal(err)
	}
	signedWith := func(algorithm x509.SignatureAlgorithm) [2]string {
		return [2]string{issue(t, "leaf.test", ec.signer, root, algorithm).crt, ec.key}
	}
	pkcs1 := x509.MarshalPKCS1PrivateKey(strong.(*rsa.PrivateKey))
	sec1, err := x509.MarshalECPrivateKey(ec.signer.(*ecdsa.PrivateKey))
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode([]byte(ec.crt))
	each := func(old, next string) [2]string {
		return [2]string{strings.ReplaceAll(ec.crt, old, next), strings.ReplaceAll(ec.key, old, next)}
	}

	const refused, mended, asItIs = "refused", "mended", "loadable as it is"
	for name, c := range map[string]struct {
		pair [2]string
		want string
	}{
		"P-256":                     {[2]string{ec.crt, ec.key}, asItIs},
		"P-384":                     {[2]string{p384.crt, p384.key}, asItIs},
		"P-521":                     {[2]string{p521.crt, p521.key}, asItIs},
		"P-224":                     {[2]string{p224.crt, p224.key}, asItIs},
		"SEC 1":                     {[2]string{ec.crt, keypairtest.Block("EC PRIVATE KEY", sec1)}, asItIs},
		"PKCS #1, self-signed SHA1": {[2]string{root.crt, keypairtest.Block("RSA PRIVATE KEY", pkcs1)}, asItIs},
		"chain up to a SHA-1 root":  {[2]string{leaf.crt + root.crt, leaf.key}, asItIs},
		"both in both":              {[2]string{ec.crt + ec.key, ec.key + ec.crt}, asItIs},
		"key first":                 {[2]string{ec.key, ec.crt}, asItIs},
		"text around":               {[2]string{"subject=x\n" + ec.crt + "\n", "Bag Attributes\n" + ec.key}, asItIs},
		"old label":                 {[2]string{keypairtest.Block("X509 CERTIFICATE", block.Bytes), ec.key}, asItIs},
		"CRLF":                      {each("\n", "\r\n"), asItIs},
		"trailing blanks":           {each("\n", " \n"), asItIs},
		"no last newline":           {[2]string{ec.crt, strings.TrimSpace(ec.key)}, asItIs},
		"no newline between":        {[2]string{strings.TrimSpace(ec.crt), ec.key}, mended},
		"indented":                  {each("\n", "\n  "), refused},
		"byte order marks":          {[2]string{"\uFEFF" + ec.crt, "\uFEFF" + ec.key}, mended},
		"blank lines":               {each("\n", "\n\n"), mended},
		"wrong label":               {[2]string{ec.crt, keypairtest.Block("RSA PRIVATE KEY", sec1)}, mended},
		"another key first":         {[2]string{ec.crt, p384.key + ec.key}, mended},
		"key that does not fit":     {[2]string{ec.crt, p384.key}, refused},
		"chain upside down":         {[2]string{root.crt + leaf.crt, leaf.key}, refused},
		"RSA of 1024 bits":          {[2]string{weakRoot.crt, weakRoot.key}, refused},
		"CA of 1024 bits":           {[2]string{issue(t, "leaf.test", ec.signer, weakRoot, 0).crt + weakRoot.crt, ec.key}, refused},
		"signed with SHA-1":         {[2]string{sha1Leaf.crt, sha1Leaf.key}, refused},
		"RSA and SHA-384":           {signedWith(x509.SHA384WithRSA), asItIs},
		"RSA and SHA-512":           {signedWith(x509.SHA512WithRSA), asItIs},
		"RSA-PSS and SHA-256":       {signedWith(x509.SHA256WithRSAPSS), asItIs},
		"RSA-PSS and SHA-384":       {signedWith(x509.SHA384WithRSAPSS), asItIs},
		"RSA-PSS and SHA-512":       {signedWith(x509.SHA512WithRSAPSS), asItIs},
		"RSA-PSS and SHA-1":         {[2]string{signedWithPSSAndSHA1(leaf), leaf.key}, refused},
		"CA with PSS and SHA-1":     {[2]string{issue(t, "leaf.test", ec.signer, ca, 0).crt + signedWithPSSAndSHA1(ca), ec.key}, refused},
		"CA with Ed25519":           {[2]string{leaf.crt + edwardsCA.crt, leaf.key}, refused},
		"SHA-1, a root's name":      {[2]string{namesake.crt, namesake.key}, refused},
		"SHA-1, another key's ID":   {[2]string{keypairtest.Block("CERTIFICATE", rekeyedDER), root.key}, refused},
		"CA signed with SHA-1":      {[2]string{issue(t, "leaf.test", ec.signer, sha1CA, 0).crt + sha1CA.crt, ec.key}, refused},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair, err := keypair.Parse([]byte(c.pair[0]), []byte(c.pair[1]))
			got := refused
			if err == nil {
				got = mended
				if out, ok := haproxyLoads(t, string(pair.Bundle)); !ok {
					t.Errorf("HAProxy refuses the bundle:\n%s", out)
				}
				if pair.Joinable {
					got = asItIs
					if out, ok := haproxyLoads(t, c.pair[0]+c.pair[1]); !ok {
						t.Errorf("HAProxy refuses the two files joined:\n%s", out)
					}
				}
			}
			if got != c.want {
				t.Errorf("the pair is %s (%v), want it %s", got, err, c.want)
			}
		})
	}
}
