package model

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// CertificateFile names a key pair, in a pool and in the DC/OS store. The
// digest is in the name because instances copy a secret only when they start:
// a renewal has to look like another secret. Neither name may have a dot.
func (n Names) CertificateFile(c Certificate) string {
	if c.Default {
		return n.certificatePrefix() + defaultStem + shortDigest(c)
	}
	return n.certificateStem(c.Secret) + shortDigest(c)
}

// defaultStem starts no Secret's stem, whose first word has a dash or 32 characters.
const defaultStem = "default_"

// IsDefaultCertificate reports whether file is some version of the default certificate.
func (n Names) IsDefaultCertificate(file string) bool {
	return strings.HasPrefix(file, n.certificatePrefix()+defaultStem)
}

func shortDigest(c Certificate) string { return c.Digest[:min(len(c.Digest), 16)] }

// HoldsPair reports whether a file that CertificateFile named has a certificate's
// key pair, from whichever Secret.
func HoldsPair(file string, c Certificate) bool { return strings.HasSuffix(file, "_"+shortDigest(c)) }

// IsCertificateFile reports whether CertificateFile made the name.
func (n Names) IsCertificateFile(file string) bool {
	return strings.HasPrefix(file, n.certificatePrefix())
}

// IsVersionOf reports whether file is some version of a Secret, under our name
// for it or under dklb's. dklb's does not tell the namespace.
func (n Names) IsVersionOf(file string, secret events.Ref) bool {
	if _, name, ok := SplitDklbFile(file); ok {
		return name == secret.Name
	}
	return strings.HasPrefix(file, n.certificateStem(secret))
}

func (n Names) certificatePrefix() string { return "edgesync_" + shortHash(n.prefix, 4) + "_" }

func (n Names) certificateStem(secret events.Ref) string {
	label := strings.Map(dashUnless(suffixAlphabet), secret.Namespace+"-"+secret.Name)
	return n.certificatePrefix() + label[:min(len(label), 32)] + "_" + shortHash(secret.String(), 6) + "_"
}

// SplitDklbFile returns the Ingress's UID and the Secret's name from dklb's
// name for a key pair.
func SplitDklbFile(file string) (uid, secret string, ok bool) {
	uid, secret, ok = strings.Cut(file, "__")
	return uid, secret, ok && len(uid) == 36 && strings.Count(uid, "-") == 4
}

func shortHash(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:bytes])
}
