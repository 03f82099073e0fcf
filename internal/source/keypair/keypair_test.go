package keypair

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

func TestParseGivesOneBundleHoweverThePairIsStored(t *testing.T) {
	leaf, key := keypairtest.New(t, "shop.example")
	issuer, otherKey := keypairtest.New(t, "issuer.example")
	chain := leaf + issuer
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for _, c := range []struct {
		name, crt, key string
		joinable       bool
	}{
		{"clean", chain, key, true},
		{"CRLF", crlf(chain), crlf(key), true},
		{"text around the blocks", "subject=caf\xe9\n" + leaf + "issuer:\n" + issuer, "Bag Attributes\n" + key + "end\n", true},
		{"both in tls.crt", key + chain, "", true},
		{"both in tls.key", "", chain + key, true},
		{"both in both", chain + key, chain + key, true},
		{"EC parameters", chain, keypairtest.Block("EC PARAMETERS", []byte{6, 0}) + key, true},
		{"byte-order marks", "\uFEFF" + chain, "\uFEFF" + key, false},
		{"no final newline", strings.TrimSpace(chain), strings.TrimSpace(key), false},
		{"wrong label on the key", chain, strings.ReplaceAll(key, "PRIVATE", "RSA PRIVATE"), false},
		{"an old key first", chain, otherKey + key, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			pair, err := Parse([]byte(c.crt), []byte(c.key))
			if err != nil {
				t.Fatal(err)
			}
			if string(pair.Bundle) != chain+key {
				t.Errorf("the bundle is not the chain and then the key:\n%s", pair.Bundle)
			}
			if pair.Leaf.Subject.CommonName != "shop.example" || pair.Joinable != c.joinable {
				t.Errorf("leaf %s, joinable %t; want shop.example, %t", pair.Leaf.Subject, pair.Joinable, c.joinable)
			}
		})
	}
}

func newRSA(t *testing.T, bits int) (crt, key string) {
	t.Helper()
	signer, err := rsa.GenerateKey(rand.Reader, bits)
	if err != nil {
		t.Fatal(err)
	}
	crt, _ = keypairtest.For(t, "rsa.example", signer)
	return crt, keypairtest.Block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(signer))
}

func TestParseAcceptsRSAFrom2048Bits(t *testing.T) {
	crt, key := newRSA(t, 2048)
	pair, err := Parse([]byte(crt), []byte(key))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := tls.X509KeyPair(pair.Bundle, pair.Bundle); err != nil {
		t.Errorf("the bundle does not load: %v", err)
	}
}

func TestParseSaysWhatIsWrongWithoutQuotingIt(t *testing.T) {
	leaf, key := keypairtest.New(t, "shop.example")
	issuer, otherKey := keypairtest.New(t, "issuer.example")
	weak, weakKey := newRSA(t, 1024)
	edwards, edwardsKey := keypairtest.For(t, "ed.example", ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	for _, c := range []struct{ name, crt, key, want string }{
		{"empty", "", "", "no PEM certificate"},
		{"base64 twice", base64.StdEncoding.EncodeToString([]byte(leaf)), key, "no PEM certificate"},
		{"no key", leaf, "hunter2", "no PEM private key"},
		{"another key", leaf, otherKey, "does not fit"},
		{"reversed chain", issuer + leaf, key, "fits certificate 2"},
		// Each of these would otherwise lose its intermediate, and change its digest.
		{"intermediate indented", leaf + "  " + issuer, key, "damaged, indented or cut short"},
		{"intermediate after a byte-order mark", leaf + "\uFEFF" + issuer, key, "tls.crt has a PEM block that is damaged"},
		{"no newline within the chain", strings.TrimSpace(leaf) + issuer, key, "on a line of its own"},
		{"intermediate cut short", leaf + issuer[:100], key, "tls.crt has a PEM block that is damaged"},
		{"intermediate without its start", leaf + issuer[100:], key, "tls.crt has a PEM block that is damaged"},
		{"intermediate that is no certificate", leaf + keypairtest.Block("CERTIFICATE", []byte("hunter2")), key, "certificate 2 of the chain is not valid"},
		{"key cut short", leaf, key[:100], "tls.key has a PEM block that is damaged"},
		{"key that is none", leaf, keypairtest.Block("PRIVATE KEY", []byte("hunter2")), "key is damaged"},
		{"encrypted PKCS 8", leaf, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), "encrypted"},
		{"encrypted PEM", leaf, strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), "encrypted"},
		{"short RSA key", weak, weakKey, "certificate 1 of the chain has an RSA key of fewer"},
		{"short RSA intermediate", leaf + weak, key, "certificate 2 of the chain has an RSA key of fewer"},
		{"Ed25519", edwards, edwardsKey, "neither RSA nor ECDSA"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse([]byte(c.crt), []byte(c.key))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			for _, word := range strings.Fields(c.key) {
				if len(word) > 6 && strings.Contains(err.Error(), word) {
					t.Errorf("the error quotes %q", word)
				}
			}
		})
	}
}
