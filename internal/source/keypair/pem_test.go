package keypair

import (
	"bytes"
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

func TestPEMFilesAsPeopleSaveThem(t *testing.T) {
	first, key := keypairtest.New(t, "first")
	second, _ := keypairtest.New(t, "second")
	clean := first + second
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	read := func(text string) (string, error) {
		path := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadFile(path)
		return string(got), err
	}
	for name, text := range map[string]string{
		"a byte-order mark": "\ufeff" + clean,
		"UTF-16":            wide,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"a heading":         "subject=Müller\n" + clean,
	} {
		if got, err := read(text); got != clean || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if got, err := Certificates("it", []byte(text)); string(got) != clean || err != nil {
			t.Errorf("%s as a bundle: got %q, %v", name, got, err)
		}
	}
	for text, want := range map[string]string{"": "ca.pem holds no PEM block", "0\x82\x01": "neither UTF-8", "  " + clean: "indented", first + second[:200]: "cut short"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %q", text, err, want)
		}
	}
	if got, err := Certificates("it", []byte(key+first)); string(got) != first || err != nil {
		t.Errorf("with a key: got %q, %v", got, err)
	}
}

// FuzzParse holds each accepted pair against crypto/tls.
func FuzzParse(f *testing.F) {
	crt, key := keypairtest.New(f, "shop.test")
	f.Add([]byte(crt), []byte(key))
	f.Add([]byte("\ufeff"+key+"  "+crt), []byte{})
	f.Fuzz(func(t *testing.T, crt, key []byte) {
		if tidy, err := Clean("it", crt); err == nil {
			if again, err := Clean("it", tidy); err != nil || !bytes.Equal(again, tidy) {
				t.Errorf("%q is tidied to %q, and then to %q, %v", crt, tidy, again, err)
			}
		}
		pair, err := Parse(crt, key)
		if err != nil {
			if len(err.Error()) > 200 {
				t.Errorf("the error may quote its input: %v", err)
			}
			return
		}
		if loaded, err := tls.X509KeyPair(pair.Bundle, pair.Bundle); err != nil || !loaded.Leaf.Equal(pair.Leaf) {
			t.Errorf("crypto/tls does not load the bundle: %v", err)
		}
		if again, err := Parse(pair.Bundle, nil); err != nil || !bytes.Equal(again.Bundle, pair.Bundle) || !again.Joinable {
			t.Errorf("the bundle is read back as %+v, %v", again, err)
		}
	})
}
