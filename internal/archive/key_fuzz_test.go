package archive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzKeyFile checks that a key which is taken signs what its public key verifies,
// and that a refusal does not quote the private key.
func FuzzKeyFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), KeyFileName)
	_, err := EnsureKey(path)
	ok(f, err)
	_, err = RotateKey(path)
	ok(f, err)
	sound, err := os.ReadFile(path)
	ok(f, err)
	f.Add(string(sound))
	f.Add("\uFEFF" + strings.ReplaceAll(string(sound), "\n", "\r\n"))
	f.Add(string(sound[:100]))
	f.Add(strings.Replace(string(sound), "key rotation", "key rotatoin", 1))
	f.Fuzz(func(t *testing.T, text string) {
		ok(t, os.WriteFile(path, []byte(text), 0o600))
		key, err := ReadKey(path)
		if err != nil {
			if strings.Contains(err.Error(), "PRIVATE") {
				t.Errorf("the error quotes the file: %v", err)
			}
			return
		}
		signed, err := key.sign("text\n")
		ok(t, err)
		if !signedBy(signed, key.Public) {
			t.Errorf("%s does not verify what its file signs", key.Public)
		}
		for _, former := range key.Former() {
			ok(t, checkPublicKeys([]string{former}))
		}
	})
}
