package admission

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

func TestCertificateIsReloadedOnceBothFilesFit(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "crt"), filepath.Join(t.TempDir(), "key")
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	crt, key := keypairtest.New(t, "first")
	write(certFile, crt)
	write(keyFile, key)
	config, err := TLSConfig(certFile, keyFile, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	crt, key = keypairtest.New(t, "second")
	for _, step := range []struct{ path, text, want string }{{certFile, crt, "first"}, {keyFile, key, "second"}} {
		write(step.path, step.text)
		if got, err := config.GetCertificate(nil); err != nil || got.Leaf.Subject.CommonName != step.want {
			t.Errorf("after %s was written, %q is not served (error: %v)", step.path, step.want, err)
		}
	}
}
