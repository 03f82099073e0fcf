package model

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/edgesync/edgesync/events"
)

const (
	// CloudPrefix starts the name of each pool behind a cloud load balancer.
	CloudPrefix = "cloud"
	// MaxPoolID is the longest that a pool's group, a slash and its name can
	// be, since together they become a DNS label.
	MaxPoolID = 63

	maxGenerated   = 45
	suffixLength   = 5
	suffixAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
)

// GeneratePoolName returns the name of the pool for an owner that names none.
// It has the shape of dklb's, but every replica comes to the same one.
func GeneratePoolName(s events.Settings, owner events.Ref, cloud bool) string {
	sum := sha256.Sum256([]byte(daemonID(s) + "\x00" + owner.String()))
	name := []byte(generatedStem(s, cloud))
	for n, i := binary.BigEndian.Uint64(sum[:]), 0; i < suffixLength; i++ {
		name = append(name, suffixAlphabet[n%uint64(len(suffixAlphabet))])
		n /= uint64(len(suffixAlphabet))
	}
	return string(name)
}

// DefaultPoolName returns the name of the pool that a cluster's Ingresses of one
// class share, unless the operator names another.
func DefaultPoolName(s events.Settings) string { return GeneratePoolName(s, events.Ref{}, false) }

// IsGeneratedPoolName reports whether we or dklb could have made up the name
// for this cluster.
func IsGeneratedPoolName(s events.Settings, name string) bool {
	for _, cloud := range []bool{false, true} {
		suffix, found := strings.CutPrefix(name, generatedStem(s, cloud))
		if found && len(suffix) == suffixLength && strings.Trim(suffix, suffixAlphabet) == "" {
			return true
		}
	}
	return false
}

func generatedStem(s events.Settings, cloud bool) string {
	stem := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(s.Cluster), "/"), "/", "--")
	stem = strings.TrimLeft(strings.Map(dashUnless(suffixAlphabet), stem), "-")
	if cloud {
		stem = CloudPrefix + "--" + stem
	}
	room := min(maxGenerated, MaxPoolID-len(s.PoolGroup)-1) - len("--") - suffixLength
	return stem[:min(len(stem), max(room, len(CloudPrefix)))] + "--"
}

// dashUnless maps every rune that is not in the alphabet to a dash.
func dashUnless(alphabet string) func(rune) rune {
	return func(r rune) rune {
		if strings.ContainsRune(alphabet, r) {
			return r
		}
		return '-'
	}
}
