package archive

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/mod/sumdb/note"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	// KeyFileName is the key's name in the data folder, unless it is elsewhere.
	KeyFileName = "signing.key"
	maxKeyFile  = 1 << 20
	// rotationTitle starts the text of a rotation. The former key and the next
	// follow it, one a line.
	rotationTitle = "edgesync key rotation 1\n"
)

// Key signs segments.
type Key struct {
	// Public checks what it signs.
	Public string
	// rotations are notes, oldest first, in which each former key names the next.
	rotations []string
	signer    note.Signer
}

// keyFile is a Key as it is stored. It has no former private key, so whoever
// steals it cannot sign in the name of one.
type keyFile struct {
	Private   string   `json:"private"`
	Public    string   `json:"public"`
	Rotations []string `json:"rotations,omitempty"`
}

// ReadKey reads the key at path.
func ReadKey(path string) (*Key, error) {
	text, err := textfile.ReadFile(path, maxKeyFile)
	if err != nil {
		return nil, fmt.Errorf("signing key: %w", err)
	}
	// The parsers' errors could quote the key.
	unusable := fmt.Errorf("signing key %s is not one that edgesync made; put the right file back, or move it aside to have a new one made", path)
	var file keyFile
	if json.Unmarshal(text, &file) != nil {
		return nil, unusable
	}
	signer, err := note.NewSigner(file.Private)
	if err != nil {
		return nil, unusable
	}
	verifier, err := note.NewVerifier(file.Public)
	if err != nil || verifier.KeyHash() != signer.KeyHash() {
		return nil, unusable
	}
	// A segment with a damaged rotation would never verify, and cannot be replaced.
	for _, rotation := range file.Rotations {
		if former, _ := openRotation(rotation); former == "" {
			return nil, unusable
		}
	}
	return &Key{Public: file.Public, rotations: file.Rotations, signer: signer}, nil
}

// EnsureKey reads the key at path, after making one if there is none.
func EnsureKey(path string) (*Key, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := writeKey(path, nil, linkNew); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("make signing key %s: %w", path, err)
		}
	}
	return ReadKey(path)
}

// RotateKey replaces the key at path by a new one, which the old one vouches for.
func RotateKey(path string) (*Key, error) {
	former, err := ReadKey(path)
	if err != nil {
		return nil, err
	}
	if err := writeKey(path, former, replaceKeepingOwner); err != nil {
		return nil, fmt.Errorf("rotate signing key %s: %w", path, err)
	}
	return ReadKey(path)
}

func writeKey(path string, former *Key, place func(temp, path string) error) (err error) {
	var file keyFile
	file.Private, file.Public, err = note.GenerateKey(rand.Reader, "edgesync")
	if err != nil {
		return err
	}
	if former != nil {
		rotation, err := former.sign(rotationTitle + former.Public + "\n" + file.Public + "\n")
		if err != nil {
			return err
		}
		file.Rotations = append(slices.Clone(former.rotations), rotation)
	}
	text, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(text, '\n'), place)
}

// replaceKeepingOwner lets a daemon read the key that root has rotated.
func replaceKeepingOwner(temp, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(temp, int(owner.Uid), int(owner.Gid)) // only root may, and only root needs to
	}
	if err := os.Chmod(temp, info.Mode().Perm()); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// Former returns the public keys that this one has replaced, oldest first.
func (k *Key) Former() (keys []string) {
	for _, rotation := range k.rotations {
		former, _ := openRotation(rotation)
		keys = append(keys, former)
	}
	return keys
}

func (k *Key) sign(text string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: text}, k.signer)
	return string(signed), err
}

// signedBy reports whether a note has a valid signature of a public key.
func signedBy(signed, key string) bool {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return false
	}
	_, err = note.Open([]byte(signed), note.VerifierList(verifier))
	return err == nil
}

// noteLines returns the lines of a note's text after its title, without checking
// a signature. It returns none for another title.
func noteLines(signed, title string) []string {
	end := strings.LastIndex(signed, "\n\n")
	text, titled := strings.CutPrefix(signed[:max(end, 0)], title)
	if !titled {
		return nil
	}
	return strings.Split(text, "\n")
}

// openRotation returns the keys of a rotation that its former key has signed.
func openRotation(signed string) (former, next string) {
	keys := noteLines(signed, rotationTitle)
	if len(keys) != 2 || !signedBy(signed, keys[0]) {
		return "", ""
	}
	return keys[0], keys[1]
}

// descends reports whether key is a trusted one, or rotations lead to it from one.
func descends(key string, trusted, rotations []string) bool {
	trusted = slices.Clone(trusted)
	for _, rotation := range rotations {
		if former, next := openRotation(rotation); former != "" && slices.Contains(trusted, former) {
			trusted = append(trusted, next)
		}
	}
	return slices.Contains(trusted, key)
}

// checkPublicKeys does not quote a bad key, which may be a private one.
func checkPublicKeys(keys []string) error {
	for _, key := range keys {
		if _, err := note.NewVerifier(key); err != nil {
			return errors.New(`a key is not a public one; give the line that "edgesync key" prints`)
		}
	}
	return nil
}
