package replica

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const storeIDFile = "replica-id"

// StoreID names a data folder whose lock the caller holds. A copy of the folder
// has another name, or its daemon would take the original's Lease for its own.
//
// If the name cannot be kept, as on a full disk, each call makes a new one. That
// only costs a restart the wait for the Lease to run out.
func StoreID(dir string) string {
	path := filepath.Join(dir, storeIDFile)
	random, err := os.ReadFile(path)
	if err != nil || len(random) == 0 {
		random = []byte(rand.Text() + "\n")
		_ = os.WriteFile(path, random, 0o600)
	}
	var inode uint64
	if info, err := os.Stat(dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			inode = stat.Ino
		}
	}
	sum := sha256.Sum256(fmt.Appendf(random, "%d", inode))
	return hex.EncodeToString(sum[:8])
}
